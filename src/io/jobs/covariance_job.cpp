#include "abic/io/jobs/covariance_job.h"

#include <algorithm>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/covariance/room.h"
#include "abic/covariance/synthetic.h"
#include "abic/io/jobs/origin_of.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

using covariance::ModelKind;

const std::string SYNTHETIC = "synthetic";

bool is_synthetic(const JobValue& problem) {
  return problem.is_text() && lower_case(problem.name()) == SYNTHETIC;
}

bool is_file(const JobValue& problem) {
  return problem.is_text() && !is_synthetic(problem);
}

covariance::Problem read_any_problem(const JobValue& problem, const SizeCheck& admit) {
  if (is_file(problem)) return read_problem(problem.path(), admit);
  if (problem.is_table()) return read_problem(problem, admit);
  covariance::Problem whole;
  if (is_synthetic(problem)) {
    whole = covariance::make_synthetic_problem({});
    whole.responses.origin = {SYNTHETIC};
    return whole;
  }
  const auto* imported = problem.object<SharedProblem>();
  if (imported == nullptr) {
    throw problem.error("must be a path in quotes, \"synthetic\", or a table of arrays");
  }
  whole = **imported;
  whole.responses.origin = {problem.place()};
  return read_problem(std::move(whole), admit);
}

std::vector<std::string> names_of(const std::vector<JobValue>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const JobValue& item : items) names.push_back(item.name());
  return names;
}

std::vector<std::string_view> keys_of(ModelKind kind) {
  switch (kind) {
    case ModelKind::fixed:
      return {"name", "kind", "matrix", "factor"};
    case ModelKind::scale:
      return {"name", "kind", "matrix", "nugget"};
    case ModelKind::eigen:
      return {"name", "kind", "matrix", "rank"};
    case ModelKind::diagonal:
      return {"name", "kind", "by"};
    case ModelKind::components:
      return {"name", "kind", "matrices"};
    case ModelKind::robust:
      return {"name", "kind"};
  }
  return {};
}

// Adds the keys that go with every kind but `robust`.
std::vector<std::string_view> with_common_keys(std::vector<std::string_view> keys) {
  keys.insert(keys.end(), {"plus", "prior_factors", "group_correlation"});
  return keys;
}

// Reads every key of a [[model]] but "rank", whose list gives several models.
covariance::ModelSpec read_model(const JobValue& table) {
  // A misspelt "kind" should be called that, and not a missing key.
  table.allow_keys(
      with_common_keys({"name", "kind", "matrix", "factor", "nugget", "rank", "by", "matrices"}));
  covariance::ModelSpec spec{table.at("name").name()};
  spec.kind = static_cast<ModelKind>(table.at("kind").choice(MODEL_KIND_NAMES));
  const bool is_robust = spec.kind == ModelKind::robust;
  table.allow_keys(is_robust ? keys_of(spec.kind) : with_common_keys(keys_of(spec.kind)));
  spec.origin = origin_of(table, {"factor", "nugget", "matrices", "prior_factors"});
  if (const auto matrix = table.find("matrix")) spec.matrices = {matrix->name()};
  if (const auto factor = table.find("factor")) spec.factor = factor->number();
  if (const auto nugget = table.find("nugget"); nugget && nugget->is_text()) {
    nugget->choice({"max-eigenvalue"});
    spec.nugget.reset();
  } else if (nugget) {
    spec.nugget = nugget->number();
  }
  if (const auto by = table.find("by")) spec.by_group = by->choice({"experiment", "group"}) == 1;
  if (spec.kind == ModelKind::components) spec.matrices = names_of(table.at("matrices").items());
  if (const auto plus = table.find("plus")) spec.plus = plus->name();
  for (const JobValue& factor : table.items("prior_factors")) {
    spec.prior_factors.push_back(names_of(factor.items()));
  }
  if (const auto flag = table.find("group_correlation")) spec.group_correlation = flag->boolean();
  return spec;
}

void append_models(const JobValue& table, std::vector<covariance::ModelSpec>& models) {
  const covariance::ModelSpec spec = read_model(table);
  if (spec.kind != ModelKind::eigen) {
    models.push_back(spec);
    return;
  }
  const JobValue ranks = table.at("rank");
  if (ranks.items().empty()) throw ranks.error("must not be empty");
  for (const JobValue& rank : ranks.items()) {
    covariance::ModelSpec& member = models.emplace_back(spec);
    member.modes = rank.integer(0, limits::EXPERIMENTS);
    if (ranks.is_list()) member.name += std::to_string(member.modes);
    // One model past the limit is enough for validate() to refuse the job.
    if (std::ssize(models) > limits::COVARIANCE_MODELS) return;
  }
}

covariance::EnsembleSpec read_ensemble(const JobValue& table) {
  table.allow_keys({"name", "models"});
  return {table.at("name").name(), names_of(table.at("models").items()),
          origin_of(table, {"models"})};
}

study::Scan read_scan(const JobValue& table) {
  const std::vector<std::string_view> keys = {"model", "from", "to", "points"};
  table.allow_keys(keys);
  return {table.at("model").name(), table.at("from").number(), table.at("to").number(),
          table.at("points").integer(1, limits::SCAN_POINTS), origin_of(table, keys)};
}

// A name alone stands for a table with that name.
adjust::Choice read_choice(const JobValue& item) {
  if (!item.is_table()) return {item.name()};
  item.allow_keys({"name", "group", "min_ck", "target"});
  adjust::Choice choice;
  if (const auto name = item.find("name")) choice.name = name->name();
  if (const auto group = item.find("group")) choice.group = group->name();
  if (const auto least = item.find("min_ck")) choice.min_ck = least->number();
  if (const auto target = item.find("target")) {
    if (!choice.min_ck) throw target->error("is that of a c_k, so it needs \"min_ck\" too");
    choice.target = target->name();
  }
  if (item.entries().empty()) throw item.error("needs a \"name\", a \"group\" or a \"min_ck\"");
  return choice;
}

std::vector<adjust::Choice> read_choices(const JobValue& table, std::string_view key) {
  std::vector<adjust::Choice> choices;
  for (const JobValue& item : table.items(key)) choices.push_back(read_choice(item));
  return choices;
}

study::StudyDesign read_design(const JobValue& file) {
  study::StudyDesign design;
  design.origin = origin_of(file, {"truth"});
  if (const auto seed = file.find("seed")) design.seed = seed->integer(0, INT64_MAX);
  if (const auto sampling = file.find("sampling")) {
    design.sampling = static_cast<study::Sampling>(sampling->choice(SAMPLING_NAMES));
  }
  if (const auto optimizer = file.find("optimizer")) {
    design.optimizer = static_cast<covariance::Optimizer>(optimizer->choice(OPTIMIZER_NAMES));
  }
  if (const auto truth = file.find("truth")) design.truth = truth->name();
  for (const JobValue& table : file.items("model")) append_models(table, design.models);
  for (const JobValue& table : file.items("ensemble")) {
    design.ensembles.push_back(read_ensemble(table));
  }
  for (const JobValue& table : file.items("scan")) design.scans.push_back(read_scan(table));
  return design;
}

}  // namespace

CovarianceJob read_covariance_job(const JobValue& file) {
  file.allow_keys({"problem", "repair", "floor", "samples", "precision", "seed", "truth",
                   "sampling", "optimizer", "model", "ensemble", "scan", "adjust"});
  CovarianceJob job;
  job.problem = file.find("problem");
  if (file.source_file()) job.inputs.push_back(std::filesystem::absolute(*file.source_file()));
  if (const auto table = file.find("adjust")) job.compared = table->items("compare");
  std::vector<JobValue> problems = job.compared;
  if (job.problem) problems.insert(problems.begin(), *job.problem);
  for (const JobValue& problem : problems) {
    if (is_file(problem)) job.inputs.push_back(std::filesystem::absolute(problem.path()));
  }
  if (const auto repair = file.find("repair")) job.treatment.repairs = repair->boolean();
  if (const auto floor = file.find("floor")) job.treatment.floor = floor->non_negative_number();
  if (const auto samples = file.find("samples")) {
    job.goal.samples = samples->integer(1, limits::SAMPLES);
  }
  if (const auto precision = file.find("precision")) {
    job.goal.precision = precision->positive_number();
  }
  job.design = read_design(file);
  study::validate(job.design);
  return job;
}

adjust::AdjustmentPlan read_adjustment_plan(const CovarianceJob& job,
                                            const std::optional<JobValue>& table) {
  adjust::AdjustmentPlan plan{job.design.models, job.design.ensembles, job.design.optimizer};
  if (!table) return plan;
  const std::vector<std::string_view> keys = {"include", "exclude", "filter",     "target_chi2",
                                              "adopt",   "margin",  "confidence", "compare"};
  table->allow_keys(keys);
  plan.origin = origin_of(*table, keys);
  plan.selection = {read_choices(*table, "include"), read_choices(*table, "exclude"), plan.origin};
  if (const auto include = table->find("include"); include && plan.selection.include.empty()) {
    throw include->error("must not be empty");
  }
  if (const auto filter = table->find("filter")) {
    plan.filter.emplace().score = static_cast<adjust::FilterScore>(filter->choice(FILTER_NAMES));
  }
  if (const auto limit = table->find("target_chi2")) {
    if (!plan.filter) plan.filter.emplace();
    plan.filter->limit = limit->number();
  }
  if (const auto adopt = table->find("adopt")) plan.adopted = adopt->name();
  if (const auto margin = table->find("margin")) plan.limit = {margin->number()};
  if (const auto confidence = table->find("confidence")) {
    if (!plan.limit)
      throw confidence->error("is that of a subcritical limit, which needs \"margin\" too");
    plan.limit->confidence = confidence->number();
  }
  return plan;
}

std::string problem_name(const CovarianceJob& job) {
  const JobValue& problem = job.problem.value();
  if (is_file(problem)) return problem.path().string();
  if (is_synthetic(problem)) return SYNTHETIC;
  return problem.is_table() ? "arrays" : "imported";
}

covariance::Problem load_problem(const CovarianceJob& job, bool is_always_dense) {
  if (!job.problem) {
    throw InputError("no problem is named; give --problem, or the job key \"problem\"");
  }
  // A job with no models will get the default ones.
  const adjust::AdjustmentPlan plan = adjust::with_defaults({job.design.models}, {});
  const SizeCheck admit = [&](const covariance::ProblemSize& size) {
    const bool is_dense = is_always_dense || !covariance::may_have_low_rank(
                                                 size.experiments, size.parameters, plan.models);
    with_default_place(problem_name(job),
                       [&] { covariance::require_room(size, plan.models, is_dense); });
  };
  return read_any_problem(*job.problem, admit);
}

std::vector<adjust::Library> compared_libraries(const CovarianceJob& job) {
  std::vector<adjust::Library> libraries;
  for (const JobValue& problem : job.compared) {
    CovarianceJob other = job;
    other.problem = problem;
    std::string name = problem_name(other);
    if (!is_file(problem)) name += fmt::format(" {}", libraries.size() + 2);
    if (name == problem_name(job) ||
        std::ranges::count(libraries, name, &adjust::Library::name) > 0) {
      throw problem.error(fmt::format("names {}, which is in the comparison already", name));
    }
    libraries.push_back({name, [other] { return load_problem(other, /*is_always_dense=*/false); }});
  }
  return libraries;
}

}  // namespace abic::io
