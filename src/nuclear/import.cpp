#include "abic/nuclear/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/names.h"
#include "abic/core/progress.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/series.h"
#include "abic/nuclear/adjusted_data.h"
#include "abic/nuclear/assembly.h"
#include "abic/nuclear/responses.h"

namespace abic::nuclear {
namespace {

void validate_targets(Index count, const ImportSpec& spec) {
  if (count > limits::TARGETS) {
    throw InputError::at(spec.place, "has {} targets, above the limit of {}", count,
                         limits::TARGETS);
  }
  if (count == 0 && spec.experiments.benchmarks.empty()) {
    throw InputError::at(spec.place, "has neither \"experiments\" nor \"targets\"");
  }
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
  validate_targets(std::ssize(data.targets), spec);
  std::set<std::string> names;
  for (const TargetSpec& target : data.targets) {
    if (names.insert(target.name).second) continue;
    throw InputError::at(target.system.place, "\"targets\" lists \"{}\" twice", target.name);
  }
}

void validate_data(const PlainMatrices& data, const ImportSpec& spec) {
  validate_targets(std::ssize(data.targets), spec);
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

// Of a whole library, only the reactions that a system may take are kept.
BlockFilter blocks_in_use(const NuclearData& data, SystemLoader& loader) {
  std::set<int> zaids;
  Stage stage({"systems", std::ssize(data.experiments) + std::ssize(data.targets)});
  Index done = 0;
  const auto add = [&](const SystemSpec& system) {
    zaids.merge(loader.zaids_of(system));
    stage.reach(++done);
  };
  for (const SystemSpec& experiment : data.experiments) add(experiment);
  for (const TargetSpec& target : data.targets) add(target.system);
  return [zaids = std::move(zaids)](const CovarianceBlock& block) {
    return zaids.contains(block.rows.nuclide.zaid) && zaids.contains(block.columns.nuclide.zaid) &&
           !is_sum(block.rows.mt) && !is_sum(block.columns.mt);
  };
}

std::vector<CovarianceSet> load_covariances(const NuclearData& data, SystemLoader& loader,
                                            std::vector<std::string>& notes) {
  BlockFilter keeps;
  // A library shows its own progress.
  std::optional<Stage> stage;
  if (std::ranges::any_of(data.covariances, &CovarianceSpec::is_library)) {
    keeps = blocks_in_use(data, loader);
  } else {
    stage.emplace(Progress{"tapes", std::ssize(data.covariances)});
  }
  std::vector<CovarianceSet> sets;
  for (const CovarianceSpec& spec : data.covariances) {
    if (stage) stage->reach(&spec - data.covariances.data());
    throw_if_stopped();
    for (CovarianceSet& set : spec.load(keeps)) {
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
  const auto adjusted = std::ranges::find_if(sets, &CovarianceSet::is_adjusted);
  if (adjusted != sets.end() && !data.factors) {
    notes.push_back(fmt::format(
        "{}: is an adjusted covariance, so the calculated values are taken to be those of the "
        "adjusted library; if they are those of the original, give the key \"factors\"",
        adjusted->source));
  }
  return sets;
}

void append(std::vector<std::string>& notes, const std::vector<std::string>& more) {
  notes.insert(notes.end(), more.begin(), more.end());
}

// Gives a benchmark the calculated value of its files.
void complete(Benchmark& benchmark, const LoadedResponse& response) {
  // Percent, cents, dollars and pcm all differ from Δk/k by more.
  constexpr double OTHER_UNIT = 50;
  if (benchmark.calculated || !response.value) return;
  if (std::abs(benchmark.measured.value_or(0)) > OTHER_UNIT * std::abs(*response.value) &&
      *response.value != 0) {
    throw InputError::at(benchmark.place,
                         "the measured value is {:g}, but the sensitivities come with {:g}; use "
                         "their unit, or give calculated in yours",
                         benchmark.measured.value_or(0), *response.value);
  }
  benchmark.calculated = response.value;
  if (!benchmark.calculated_sd) benchmark.calculated_sd = std::abs(response.value_sd.value_or(0));
}

void complete(TargetSpec& target, const LoadedResponse& response) {
  if (target.calculated || !response.value) return;
  target.calculated = response.value;
  if (!target.calculated_sd && response.value_sd && *response.value != 0) {
    target.calculated_sd = std::abs(*response.value_sd);
  }
}

// Adds to the results' notes, to the spec's calculated values, and to the provenance.
covariance::Problem problem_of(const NuclearData& data, ImportSpec& spec, ImportResults& results,
                               covariance::Provenance& provenance) {
  SystemLoader loader(data.aliases);
  const auto library =
      std::make_shared<CovarianceLibrary>(load_covariances(data, loader, results.notes));
  append(results.notes, library->notes());
  Stage stage({"systems", std::ssize(data.experiments) + std::ssize(data.targets)});
  const bool has_residuals = std::ranges::any_of(
      spec.experiments.benchmarks, [](const Benchmark& row) { return row.residual.has_value(); });
  // Where nothing is relative to them, it does no harm that only some files have values.
  const bool needs_values = states_errors(spec.experiments) && !has_residuals;
  std::vector<std::string> kinds;
  for (std::size_t i = 0; i < data.experiments.size(); ++i) {
    Benchmark& benchmark = spec.experiments.benchmarks[i];
    const LoadedResponse response = loader.add(data.experiments[i], benchmark.calculated, *library);
    kinds.push_back(response.kind);
    if (needs_values) complete(benchmark, response);
    stage.reach(std::ssize(loader.systems()));
  }
  covariance::Responses responses = responses_of(spec.experiments);
  responses.experiment_kinds = std::move(kinds);
  std::vector<TargetSpec> targets;
  for (const TargetSpec& target : data.targets) {
    const LoadedResponse response = loader.add(target.system, target.calculated, *library);
    responses.target_kinds.push_back(response.kind);
    complete(targets.emplace_back(target), response);
    stage.reach(std::ssize(loader.systems()));
  }
  // Release 1.0 stored this list even if no value is known.
  responses.target_calculated = Vector::Constant(std::ssize(targets), std::nan(""));
  describe_targets(targets, responses);
  append(results.notes, loader.notes());
  provenance.missing = missing_reactions(loader.systems(), responses, data.missing_sd);
  covariance::Problem problem = with_place(spec.place, [&] {
    return assemble_problem(loader.systems(), library, data.missing_sd,
                            data.factors ? data.factors->rows() : std::vector<Factor>());
  });
  problem.responses = std::move(responses);
  provenance.library = record_of(*library, problem.labels);
  if (data.factors) {
    provenance.library.earlier_shift =
        with_place(spec.place, [&] { return start_from(*data.factors, problem, results.notes); });
  }
  return problem;
}

covariance::Problem problem_of(PlainMatrices data, const ImportSpec& spec) {
  covariance::Problem problem;
  problem.responses = responses_of(spec.experiments);
  covariance::Responses& responses = problem.responses;
  describe_targets(data.targets, responses);
  // Plain matrices may be of anything, so their responses have kinds only if some are named.
  const auto is_named = [](const TargetSpec& target) {
    return !target.system.state.response.empty();
  };
  if (!std::ranges::all_of(data.responses, &std::string::empty) ||
      std::ranges::any_of(data.targets, is_named)) {
    data.responses.resize(responses.experiments());
    for (std::size_t i = 0; i < data.responses.size(); ++i) {
      responses.experiment_kinds.push_back(
          kind_of_response(data.responses[i], spec.experiments.benchmarks[i].calculated));
    }
    for (const TargetSpec& target : data.targets) {
      responses.target_kinds.push_back(
          kind_of_response(target.system.state.response, target.calculated));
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
  if (!spec.experiments.benchmarks.empty()) validate(spec.experiments);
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
  if (std::optional<std::string> note = covariance::note_on_planned(problem.responses)) {
    results.notes.push_back(fmt::format("{}: {}", spec.experiments.place, *note));
  }
  if (!problem.responses.residual && problem.responses.experiments() > 0) {
    results.notes.push_back(fmt::format(
        "{}: has no measured values or residuals, so adjust will give only uncertainties and "
        "similarities",
        spec.experiments.place));
  }
  problem.provenance = std::make_shared<covariance::Provenance>(std::move(provenance));
  results.prior_review = review_library(problem);
  append(results.notes, results.prior_review.notes);
  results.problem = std::make_shared<covariance::Problem>(std::move(problem));
  return results;
}

}  // namespace abic::nuclear
