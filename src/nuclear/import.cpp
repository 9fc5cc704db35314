#include "abic/nuclear/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/covariance/series.h"
#include "abic/nuclear/assembly.h"
#include "abic/nuclear/responses.h"

namespace abic::nuclear {
namespace {

void validate_targets(Index count, const std::string& place) {
  if (count >= 1 && count <= limits::TARGETS) return;
  throw InputError::at(place, "has {} targets, but needs from 1 to {}, the limit", count,
                       limits::TARGETS);
}

void validate_data(const NuclearData& data, const ImportSpec& spec) {
  if (data.experiments.size() != spec.experiments.benchmarks.size()) {
    throw InputError::at(spec.place, "has sensitivities for {} experiments, but {} benchmarks",
                         data.experiments.size(), spec.experiments.benchmarks.size());
  }
  if (data.covariances.empty()) {
    throw InputError::at(spec.place, "\"covariances\" must list at least one file");
  }
  if (!(data.missing_sd >= 0 && data.missing_sd <= 1)) {
    throw InputError::at(spec.place,
                         "\"missing_sd\" is {:g}, but must be from 0 to 1: it is a relative sd, "
                         "such as 0.05 for 5%",
                         data.missing_sd);
  }
  validate_targets(std::ssize(data.targets), spec.place);
  std::set<std::string> names;
  for (const TargetSpec& target : data.targets) {
    if (names.insert(target.name).second) continue;
    throw InputError::at(target.system.place, "\"targets\" lists \"{}\" twice", target.name);
  }
}

void validate_data(const PlainMatrices& data, const ImportSpec& spec) {
  validate_targets(std::ssize(data.targets), spec.place);
  const Index systems = std::ssize(spec.experiments.benchmarks) + std::ssize(data.targets);
  const Index parameters = data.prior_covariance.rows();
  if (data.sensitivity.rows() != systems || data.sensitivity.cols() != parameters) {
    throw InputError::at(spec.place, "G and g are {} by {}, for {} systems and {} parameters",
                         data.sensitivity.rows(), data.sensitivity.cols(), systems, parameters);
  }
  std::vector<std::string> names(data.targets.size());
  std::ranges::transform(data.targets, names.begin(), &TargetSpec::name);
  with_place(spec.place + ": the targets", [&] { require_distinct(names); });
  with_place(spec.place + ": the parameters", [&] { require_distinct(data.parameter_names); });
}

std::vector<CovarianceSet> load_covariances(const std::vector<CovarianceSpec>& specs,
                                            std::vector<std::string>& notes) {
  std::vector<CovarianceSet> sets;
  for (const CovarianceSpec& spec : specs) {
    throw_if_stopped();
    for (CovarianceSet& set : spec.load()) {
      if (spec.is_absolute) set.is_absolute = spec.is_absolute;
      if (spec.isomer) set.set_isomer(*spec.isomer);
      for (const auto& [mat, nuclide] : set.materials) {
        if (spec.isomer || nuclide.isomer == 0) continue;
        notes.push_back(fmt::format("{}: MAT {} is taken for {}; the key isomer can say otherwise",
                                    set.source, mat, nuclide_name(nuclide)));
      }
      sets.push_back(std::move(set));
    }
  }
  return sets;
}

// The systems that people adjust with are near critical.
bool is_likely_k_eff(double value) {
  return value > 0.5 && value < 1.5;
}

// For a file that names its responses: the one that was read must be the one that is meant.
void require_meant_response(const Sensitivities& file, const SystemSpec& system,
                            std::optional<double> calculated) {
  const bool is_k_eff = names_k_eff(file.response);
  const bool is_unlike_k_eff = calculated && !is_likely_k_eff(*calculated);
  const bool is_in_doubt = !is_k_eff || (is_unlike_k_eff && file.responses.size() > 1);
  if (system.response.empty() && is_in_doubt) {
    throw InputError::at(
        system.place, "{}, so say which response of {} is meant: {}",
        is_k_eff ? "the calculated value is far from 1" : "the file has no k-eff sensitivities",
        file.source, some_of(file.responses, 20));
  }
  if (is_k_eff && calculated.value_or(0) < 0) {
    throw InputError::at(system.place,
                         "the calculated value is negative, but the sensitivities of {} are those "
                         "of k-eff, not of a reactivity",
                         file.source);
  }
}

// For a file with one response and no name for it: its value must fit what the user says.
void require_fitting_value(const Sensitivities& file, const SystemSpec& system,
                           std::optional<double> calculated) {
  if (!file.value || !calculated) return;
  if (*calculated < 0 && *file.value >= 0) {
    throw InputError::at(system.place,
                         "the calculated value is negative, but {} gives its response as {:g}, so "
                         "the sign of its sensitivities is in doubt; the file of a negative "
                         "reactivity must give it as negative",
                         file.source, *file.value);
  }
  const bool is_other_value = std::abs(*calculated - *file.value) > 0.2 * *file.value;
  if (!names_k_eff(system.response) && is_likely_k_eff(*file.value) && is_other_value) {
    throw InputError::at(system.place,
                         "the response \"{}\" is calculated as {:g}, but {} has one response, "
                         "whose value is {:g}; give the response's own sensitivities",
                         system.response, *calculated, file.source, *file.value);
  }
}

// Loads and matches the systems of an import, in turn.
class SystemLoader {
 public:
  SystemLoader(const CovarianceLibrary& library, const Aliases& aliases)
      : library_(library), aliases_(aliases) {}

  Sensitivities add(const SystemSpec& system, std::optional<double> calculated) {
    throw_if_stopped();
    Sensitivities file = system.load();
    if (file.responses.empty()) {
      require_fitting_value(file, system, calculated);
      require_one_name(file, system);
    } else {
      require_meant_response(file, system, calculated);
    }
    // Residuals and shifts are relative to the calculated value, sign and all.
    if (file.is_relative_to_magnitude && file.value.value_or(0) < 0) {
      for (auto& [reaction, profile] : file.profiles) profile = -profile;
      negative_files_.push_back(file.source);
    }
    systems_.push_back(match(file, library_, aliases_));
    return file;
  }

  const std::vector<MatchedSystem>& systems() const { return systems_; }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes = matching_notes(systems_);
    if (negative_files_.empty()) return notes;
    notes.push_back(fmt::format(
        "{}: the response is negative, so the sensitivities are taken as relative to its absolute "
        "value, as SCALE writes those of a reactivity, and their sign is changed",
        some_of(negative_files_, 5)));
    return notes;
  }

 private:
  void require_one_name(const Sensitivities& file, const SystemSpec& system) {
    if (system.response.empty()) return;
    const std::string name = names_k_eff(system.response) ? "k-eff" : lower_case(system.response);
    const std::string& first = responses_by_file_.emplace(file.source, name).first->second;
    if (first == name) return;
    throw InputError::at(system.place, "{} has one response, but is given for \"{}\" and \"{}\"",
                         file.source, first, name);
  }

  const CovarianceLibrary& library_;
  const Aliases& aliases_;
  std::vector<MatchedSystem> systems_;
  std::vector<std::string> negative_files_;
  std::map<std::string, std::string> responses_by_file_;
};

void append(std::vector<std::string>& notes, const std::vector<std::string>& more) {
  notes.insert(notes.end(), more.begin(), more.end());
}

std::string kind_of(const Sensitivities& file, const SystemSpec& system,
                    std::optional<double> calculated) {
  return kind_of_response(file.response.empty() ? system.response : file.response,
                          calculated ? calculated : file.value);
}

// Adds to the results' notes, to the spec's calculated values, and to the provenance.
covariance::Problem problem_of(const NuclearData& data, ImportSpec& spec, ImportResults& results,
                               covariance::Provenance& provenance) {
  const auto library =
      std::make_shared<CovarianceLibrary>(load_covariances(data.covariances, results.notes));
  append(results.notes, library->notes());
  SystemLoader loader(*library, data.aliases);
  std::vector<std::string> kinds;
  for (std::size_t i = 0; i < data.experiments.size(); ++i) {
    Benchmark& benchmark = spec.experiments.benchmarks[i];
    const Sensitivities file = loader.add(data.experiments[i], benchmark.calculated);
    kinds.push_back(kind_of(file, data.experiments[i], benchmark.calculated));
    if (benchmark.calculated || benchmark.residual || !file.value) continue;
    benchmark.calculated = file.value;
    if (!benchmark.calculated_sd) benchmark.calculated_sd = std::abs(file.value_sd.value_or(0));
  }
  covariance::Responses responses = responses_of(spec.experiments);
  responses.experiment_kinds = std::move(kinds);
  std::vector<TargetSpec> targets = data.targets;
  for (TargetSpec& target : targets) {
    const Sensitivities file = loader.add(target.system, target.calculated);
    responses.target_kinds.push_back(kind_of(file, target.system, target.calculated));
    if (target.calculated || !file.value) continue;
    target.calculated = file.value;
    if (!target.calculated_sd && file.value_sd && *file.value != 0) {
      target.calculated_sd = std::abs(*file.value_sd);
    }
  }
  // Release 1.0 stored this list even if no value is known.
  responses.target_calculated = Vector::Constant(std::ssize(targets), std::nan(""));
  describe_targets(targets, responses);
  append(results.notes, loader.notes());
  provenance.missing = missing_reactions(loader.systems(), responses, data.missing_sd);
  covariance::Problem problem = with_place(
      spec.place, [&] { return assemble_problem(loader.systems(), library, data.missing_sd); });
  problem.responses = std::move(responses);
  return problem;
}

covariance::Problem problem_of(PlainMatrices data, const ImportSpec& spec) {
  covariance::Problem problem;
  problem.responses = responses_of(spec.experiments);
  covariance::Responses& responses = problem.responses;
  describe_targets(data.targets, responses);
  // Plain matrices may be of anything, so their responses have kinds only if some are named.
  const auto is_named = [](const TargetSpec& target) { return !target.system.response.empty(); };
  if (!std::ranges::all_of(data.responses, &std::string::empty) ||
      std::ranges::any_of(data.targets, is_named)) {
    data.responses.resize(responses.experiments());
    for (std::size_t i = 0; i < data.responses.size(); ++i) {
      responses.experiment_kinds.push_back(
          kind_of_response(data.responses[i], spec.experiments.benchmarks[i].calculated));
    }
    for (const TargetSpec& target : data.targets) {
      responses.target_kinds.push_back(kind_of_response(target.system.response, target.calculated));
    }
  }
  problem.labels.names = std::move(data.parameter_names);
  problem.sensitivity = std::move(data.sensitivity);
  std::vector<covariance::PriorBlock> blocks;
  blocks.push_back({0, 0, std::move(data.prior_covariance)});
  problem.prior = std::make_shared<covariance::PriorInMemory>(std::move(blocks));
  return problem;
}

}  // namespace

void validate(const ImportSpec& spec) {
  validate(spec.experiments);
  std::visit([&](const auto& data) { validate_data(data, spec); }, spec.data);
}

ImportResults import_problem(ImportSpec spec) {
  ImportResults results;
  results.notes = std::move(spec.notes);
  covariance::Provenance provenance{std::move(spec.files), {}};
  auto* const plain = std::get_if<PlainMatrices>(&spec.data);
  covariance::Problem problem =
      plain != nullptr ? problem_of(std::move(*plain), spec)
                       : problem_of(std::get<NuclearData>(spec.data), spec, results, provenance);
  problem.responses.origin.place = spec.place;
  if (std::optional<std::string> note = covariance::group_by_series(problem.responses)) {
    results.notes.push_back(std::move(*note));
  }
  if (!problem.responses.residual) {
    results.notes.push_back(fmt::format(
        "{}: has no column named measured or residual, so the problem serves study but not adjust",
        spec.experiments.place));
  }
  problem.provenance = std::make_shared<covariance::Provenance>(std::move(provenance));
  results.prior_review = review_library(problem);
  append(results.notes, results.prior_review.notes);
  results.problem = std::make_shared<covariance::Problem>(std::move(problem));
  return results;
}

}  // namespace abic::nuclear
