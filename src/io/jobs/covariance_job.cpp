#include "abic/io/jobs/covariance_job.h"

#include <algorithm>
#include <map>
#include <set>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/covariance/prior_spectrum.h"
#include "abic/covariance/synthetic.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

const std::string SYNTHETIC = "synthetic";
constexpr Index SCAN_POINTS = 100'000;

std::vector<JobValue> filled_list(const JobValue& value) {
  std::vector<JobValue> items = value.items();
  if (items.empty()) throw value.error("must not be empty");
  return items;
}

// All but the rank.
covariance::ModelSpec read_model(const JobValue& table) {
  // A misspelt "kind" should be called that, and not a missing key.
  table.allow_keys({"name", "kind", "matrix", "factor", "nugget", "rank", "by", "matrices"});
  covariance::ModelSpec spec{table.at("name").name()};
  spec.place = table.place();
  spec.kind = static_cast<covariance::ModelKind>(table.at("kind").choice(MODEL_KIND_NAMES));
  const std::vector<std::vector<std::string_view>> keys = {{"name", "kind", "matrix", "factor"},
                                                           {"name", "kind", "matrix", "nugget"},
                                                           {"name", "kind", "matrix", "rank"},
                                                           {"name", "kind", "by"},
                                                           {"name", "kind", "matrices"}};
  table.allow_keys(keys[static_cast<int>(spec.kind)]);
  if (const auto matrix = table.find("matrix")) spec.matrices = {matrix->name()};
  if (const auto factor = table.find("factor")) spec.factor = factor->non_negative_number();
  if (const auto nugget = table.find("nugget"); nugget && nugget->is_text()) {
    nugget->choice({"max-eigenvalue"});
    spec.nugget.reset();
  } else if (nugget) {
    spec.nugget = nugget->non_negative_number();
  }
  if (const auto by = table.find("by")) spec.by_group = by->choice({"experiment", "group"}) == 1;
  if (spec.kind == covariance::ModelKind::components) {
    spec.matrices.clear();
    std::set<std::string> seen;
    for (const JobValue& item : filled_list(table.at("matrices"))) {
      if (seen.insert(spec.matrices.emplace_back(item.name())).second) continue;
      throw item.error(fmt::format("names \"{}\" twice", item.name()));
    }
  }
  return spec;
}

// Reads the tables that name models, and keeps the rows' names apart.
class DesignReader {
 public:
  explicit DesignReader(study::StudyDesign& design) : design_(design) {}

  void add_models(const JobValue& table) {
    const covariance::ModelSpec spec = read_model(table);
    if (spec.kind != covariance::ModelKind::eigen) return add_model(spec, table);
    const JobValue ranks = table.at("rank");
    for (const JobValue& rank : filled_list(ranks)) {
      covariance::ModelSpec member = spec;
      member.rank = rank.integer(0, limits::EXPERIMENTS);
      if (ranks.is_list()) member.name += std::to_string(member.rank);
      add_model(member, table);
    }
  }

  void add_ensemble(const JobValue& table) {
    table.allow_keys({"name", "models"});
    covariance::Ensemble ensemble{table.at("name").name(), {}};
    claim(ensemble.select_name(), table);
    claim(ensemble.average_name(), table);
    for (const JobValue& item : filled_list(table.at("models"))) {
      const Index member = position_of(item);
      if (std::ranges::count(ensemble.members, member) > 0) {
        throw item.error(fmt::format("names \"{}\" twice", item.name()));
      }
      ensemble.members.push_back(member);
    }
    design_.ensembles.push_back(std::move(ensemble));
  }

  void add_scan(const JobValue& table) {
    table.allow_keys({"model", "from", "to", "points"});
    const study::Scan scan{position_of(table.at("model")), table.at("from").positive_number(),
                           table.at("to").positive_number(),
                           table.at("points").integer(1, SCAN_POINTS), table.place()};
    if ((scan_points_ += scan.points) > SCAN_POINTS) {
      throw table.error(fmt::format("passes the limit of {} points in all scans", SCAN_POINTS));
    }
    design_.scans.push_back(scan);
  }

 private:
  void claim(const std::string& name, const JobValue& table) {
    const auto [earlier, is_new] = places_.emplace(name, table.place());
    if (!is_new) {
      throw InputError::at(table.place(), "the name \"{}\" is taken already, at {}", name,
                           earlier->second);
    }
    if (std::ssize(places_) > limits::COVARIANCE_MODELS) {
      throw InputError::at(table.place(), "the job passes the limit of {} models and ensemble rows",
                           limits::COVARIANCE_MODELS);
    }
  }

  void add_model(const covariance::ModelSpec& spec, const JobValue& table) {
    claim(spec.name, table);
    design_.models.push_back(spec);
  }

  Index position_of(const JobValue& name) const {
    const auto found = std::ranges::find(design_.models, name.name(), &covariance::ModelSpec::name);
    if (found == design_.models.end()) {
      throw name.error(fmt::format("names \"{}\", which is no model of this job", name.name()));
    }
    return found - design_.models.begin();
  }

  study::StudyDesign& design_;
  std::map<std::string, std::string> places_;
  Index scan_points_ = 0;
};

}  // namespace

CovarianceJob read_covariance_job(const JobValue& file) {
  file.allow_keys({"problem", "floor", "samples", "precision", "seed", "truth", "sampling",
                   "optimizer", "model", "ensemble", "scan", "adjust"});
  CovarianceJob job;
  study::StudyDesign& design = job.design;
  if (const auto problem = file.find("problem")) {
    job.problem = lower_case(problem->name()) == SYNTHETIC ? std::filesystem::path(SYNTHETIC)
                                                           : problem->path();
  }
  if (const auto floor = file.find("floor")) job.floor = floor->non_negative_number();
  if (const auto samples = file.find("samples")) {
    job.goal.samples = samples->integer(1, limits::SAMPLES);
  }
  if (const auto precision = file.find("precision")) {
    job.goal.precision = precision->positive_number();
  }
  if (const auto seed = file.find("seed")) design.seed = seed->integer(0, INT64_MAX);
  if (const auto sampling = file.find("sampling")) {
    design.sampling = static_cast<study::Sampling>(sampling->choice(SAMPLING_NAMES));
  }
  if (const auto optimizer = file.find("optimizer")) {
    design.optimizer = static_cast<covariance::Optimizer>(optimizer->choice(OPTIMIZER_NAMES));
  }
  if (const auto truth = file.find("truth")) {
    design.truth = truth->name();
    design.truth_place = truth->place();
  }
  DesignReader reader(design);
  for (const JobValue& table : file.items("model")) reader.add_models(table);
  for (const JobValue& table : file.items("ensemble")) reader.add_ensemble(table);
  for (const JobValue& table : file.items("scan")) reader.add_scan(table);
  return job;
}

covariance::Problem load_problem(const CovarianceJob& job) {
  if (!job.problem) {
    throw InputError("no problem is named; give --problem, or the job key \"problem\"");
  }
  covariance::Problem problem = *job.problem == SYNTHETIC ? covariance::make_synthetic_problem({})
                                                          : read_problem(*job.problem);
  if (job.floor) with_problem_place(job, [&] { covariance::apply_floor(problem, *job.floor); });
  return problem;
}

void with_problem_place(const CovarianceJob& job, const std::function<void()>& work) {
  const std::string name = job.problem.value().string();
  try {
    work();
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    const std::string& in_job = job.design.truth_place;
    if (message.starts_with(name + ":") || (!in_job.empty() && message.starts_with(in_job))) throw;
    throw InputError::at(name, "{}", error.what());
  }
}

}  // namespace abic::io
