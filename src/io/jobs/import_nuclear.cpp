// The import of sensitivity files and covariance tapes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "abic/core/limits.h"
#include "abic/io/formats/nuclear_files.h"
#include "abic/nuclear/assembly.h"
#include "io/formats/nuclear_text.h"
#include "io/jobs/import_steps.h"

namespace abic::io {
namespace {

// An item is a file's name, or a table with the key "file" and these others.
JobValue file_of(const JobValue& item, std::vector<std::string_view> keys) {
  if (!item.is_table()) return item;
  keys.insert(keys.begin(), "file");
  item.allow_keys(keys);
  return item.at("file");
}

std::optional<JobValue> option_of(const JobValue& item, std::string_view key) {
  return item.is_table() ? item.find(key) : std::nullopt;
}

std::vector<JobValue> filled_items(const JobValue& job, std::string_view key) {
  std::vector<JobValue> items = job.at(key).items();
  if (items.empty()) throw job.at(key).error("must list at least one file");
  return items;
}

std::vector<nuclear::TapeMaterial> read_materials(const JobValue& job, Import& imported) {
  std::vector<nuclear::TapeMaterial> materials;
  for (const JobValue& item : filled_items(job, "covariances")) {
    for (nuclear::TapeMaterial& material :
         read_tape(input_path(file_of(item, {"absolute", "isomer"}), imported))) {
      if (const auto absolute = option_of(item, "absolute")) {
        material.is_absolute = absolute->boolean();
      }
      if (const auto isomer = option_of(item, "isomer")) {
        material.nuclide.isomer = static_cast<int>(isomer->integer(0, 9));
      } else if (material.nuclide.isomer > 0) {
        imported.notes.push_back(
            fmt::format("{}: MAT {} is taken for {}; the key isomer can say otherwise",
                        material.source, material.mat, nuclear::nuclide_name(material.nuclide)));
      }
      materials.push_back(std::move(material));
    }
  }
  return materials;
}

nuclear::Aliases read_aliases(const JobValue& job) {
  nuclear::Aliases aliases;
  if (const auto table = job.find("aliases")) {
    for (const auto& [key, value] : table->entries()) {
      const auto zaid = whole_number(key);
      if (!zaid) throw value.error("must be a zaid, such as 6012");
      aliases[*zaid] = static_cast<int>(value.integer(1, 999'999));
    }
  }
  return aliases;
}

// Matches one file at a time, so that only what the problem needs stays in memory.
class SystemReader {
 public:
  SystemReader(const nuclear::CovarianceLibrary& library, nuclear::Aliases aliases)
      : library_(library), aliases_(std::move(aliases)) {}

  nuclear::Sensitivities add(const std::filesystem::path& path) {
    nuclear::Sensitivities file = read_sensitivities(path);
    systems_.push_back(nuclear::match(file, library_, aliases_));
    files_.push_back(file.source);
    passed_over_.insert(file.passed_over.begin(), file.passed_over.end());
    return file;
  }

  const std::vector<nuclear::MatchedSystem>& systems() const { return systems_; }

  void add_notes(std::vector<std::string>& notes) const {
    note_share(&nuclear::MatchedSystem::split_share, 1e-3,
               "is shared out between covariance groups, since its own groups straddle their "
               "boundaries; that is an approximation",
               notes);
    note_share(&nuclear::MatchedSystem::outside_share, 1e-6,
               "lies outside the tapes' energies, and is left out", notes);
    if (!passed_over_.empty()) {
      notes.push_back(
          fmt::format("no covariance can match these Serpent perturbations, which are left out: {}",
                      fmt::join(passed_over_, ", ")));
    }
    for (std::size_t i = 0; i < systems_.size(); ++i) {
      if (!systems_[i].profiles.empty()) continue;
      notes.push_back(fmt::format("{}: none of its sensitivities has a covariance", files_[i]));
    }
  }

 private:
  void note_share(double nuclear::MatchedSystem::*share, double least, std::string_view fate,
                  std::vector<std::string>& notes) const {
    const auto files =
        std::ranges::count_if(systems_, [&](const auto& system) { return system.*share > least; });
    if (files == 0) return;
    const auto worst = std::ranges::max_element(systems_, {}, share);
    notes.push_back(
        fmt::format("{}: {:.2g}% of its sensitivity {}{}", files_[worst - systems_.begin()],
                    100 * (*worst).*share, fate,
                    files > 1 ? fmt::format(" (the most among {} such files)", files) : ""));
  }

  const nuclear::CovarianceLibrary& library_;
  nuclear::Aliases aliases_;
  std::vector<nuclear::MatchedSystem> systems_;
  std::vector<std::string> files_;
  std::set<std::string> passed_over_;
};

void read_targets(const JobValue& job, SystemReader& reader, Import& imported) {
  const std::vector<JobValue> items = filled_items(job, "targets");
  if (std::ssize(items) > limits::TARGETS) {
    throw job.at("targets").error(
        fmt::format("lists more than {} files, the limit", limits::TARGETS));
  }
  std::vector<JobValue> files;
  std::multiset<std::filesystem::path> file_names;
  for (const JobValue& item : items) {
    file_names.insert(files.emplace_back(file_of(item, {"name", "calculated"})).path().filename());
  }
  covariance::Responses& responses = imported.problem.responses;
  Vector& calculated = responses.target_calculated.emplace(items.size());
  std::set<std::string> taken;
  for (Index j = 0; j < std::ssize(items); ++j) {
    const std::filesystem::path path = input_path(files[j], imported);
    std::string name =
        file_names.count(path.filename()) > 1 ? files[j].name() : path.filename().string();
    if (const auto own = option_of(items[j], "name")) name = own->name();
    if (!taken.insert(name).second) throw items[j].error(fmt::format("lists \"{}\" twice", name));
    responses.target_names.push_back(name);
    calculated[j] = reader.add(path).k.value_or(std::nan(""));
    if (const auto own = option_of(items[j], "calculated")) calculated[j] = own->number();
  }
}

}  // namespace

void import_nuclear_files(const JobValue& job, std::vector<Benchmark>& benchmarks,
                          Import& imported) {
  const auto library = std::make_shared<nuclear::CovarianceLibrary>(read_materials(job, imported));
  imported.notes.insert(imported.notes.end(), library->notes().begin(), library->notes().end());
  SystemReader reader(*library, read_aliases(job));
  for (Benchmark& benchmark : benchmarks) {
    if (!benchmark.sensitivity) {
      throw InputError::at(benchmark.place, "no file is given in a column named sensitivity");
    }
    imported.inputs.push_back(*benchmark.sensitivity);
    const nuclear::Sensitivities file = reader.add(*benchmark.sensitivity);
    if (benchmark.calculated || benchmark.residual) continue;
    benchmark.calculated = file.k;
    if (!benchmark.calculated_sd && file.k) benchmark.calculated_sd = file.k_sd.value_or(0);
  }
  read_targets(job, reader, imported);
  reader.add_notes(imported.notes);
  imported.uncovered = nuclear::uncovered_reactions(reader.systems());

  covariance::Problem problem =
      with_place(job.place(), [&] { return nuclear::assemble_problem(reader.systems(), library); });
  problem.responses = std::move(imported.problem.responses);
  imported.problem = std::move(problem);
}

}  // namespace abic::io
