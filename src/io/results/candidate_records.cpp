#include "io/results/candidate_records.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace abic::io {
namespace {

using average::FitTable;
using average::Fitted;
using average::FittedParameter;
using average::FittedParameters;
using average::Results;
using average::Weighting;

constexpr std::pair<const char*, double FittedParameter::*> PARAMETER_PARTS[] = {
    {"mean", &FittedParameter::mean},
    {"sd", &FittedParameter::sd},
    {"pull", &FittedParameter::pull}};

// A file has a number for each candidate and each name of a parameter, so the names are limited.
constexpr Index MOST_PARAMETER_COLUMNS = 2000;
constexpr Index MOST_PARAMETER_CELLS = 10'000'000;

// The range of each part of a candidate's model.
Node ranges_of(const Fitted& fitted, Index row) {
  using average::Part;
  const std::vector<double> bounds = fitted.bounds_of(row);
  return Columns(fitted.model_of(row).parts)
      .add("series", [&](const Part& part) { return fitted.points.series[part.series]; })
      .add("x_min", [&](const Part& part) { return bounds[part.x_min]; })
      .add("x_max", [&](const Part& part) { return bounds[part.x_max]; })
      .node();
}

void add_ranges(Records& candidates, const Fitted& fitted) {
  const auto first_part = [&](Index row) { return &fitted.model_of(row).parts.front(); };
  candidates.add("x_min", [&](Index row) { return fitted.bounds_of(row)[first_part(row)->x_min]; });
  candidates.add("x_max", [&](Index row) { return fitted.bounds_of(row)[first_part(row)->x_max]; });
  if (fitted.points.series.size() == 1) return;
  candidates.add("ranges", [&](Index row) { return ranges_of(fitted, row); });
}

// The columns of the candidates are read from the results when they are wanted, and not copied.
using SharedResults = std::shared_ptr<const Results>;

std::function<double(Index)> table_column(const SharedResults& results, Index column) {
  return [results, column](Index row) { return results->fits.values(row, column); };
}

Records estimates_of(const SharedResults& results) {
  const Positions rows = positions(results->fits.size());
  Records observables(rows);
  for (Index i = 0; i < std::ssize(results->observables); ++i) {
    const Index column = FitTable::columns_for(i);
    observables.nest(results->observables[i],
                     Records(rows)
                         .add_computed_number("mean", table_column(results, column))
                         .add_computed_number("sd", table_column(results, column + 1)));
  }
  return observables;
}

// So many of the parameters' names get columns among the candidates.
Index names_with_columns(const Results& results) {
  const Index most = std::min(MOST_PARAMETER_COLUMNS, MOST_PARAMETER_CELLS / results.fits.size());
  return std::min<Index>(most, std::ssize(results.fitted->parameters.names));
}

Records parameters_by_name(const SharedResults& results) {
  const Positions rows = positions(results->fits.size());
  Records parameters(rows);
  for (Index name = 0; name < names_with_columns(*results); ++name) {
    Records parts(rows);
    for (const auto& [key, member] : PARAMETER_PARTS) {
      const auto value_at = [results, name, part = member](Index row) -> double {
        const std::span<const FittedParameter> own = results->fitted->parameters.of(row);
        const auto found = std::ranges::find(own, name, &FittedParameter::name);
        return found == own.end() ? NAN : (*found).*part;
      };
      parts.add_computed_number(key, value_at).optional();
    }
    parameters.nest(results->fitted->parameters.names[name], std::move(parts)).optional();
  }
  return parameters;
}

// The value that each candidate takes of the constants that are lists.
void add_constants(Records& candidates, const SharedResults& results) {
  const auto most = static_cast<std::size_t>(
      std::min(MOST_PARAMETER_COLUMNS, MOST_PARAMETER_CELLS / results->fits.size()));
  std::set<std::string> names;
  for (const average::FitModel& model : results->fitted->analysis.models) {
    for (const average::Variation& variation : model.variations) {
      if (names.size() < most && model.vocabulary.constants.contains(variation.term)) {
        names.insert(variation.term);
      }
    }
  }
  if (names.empty()) return;
  Records constants(positions(results->fits.size()));
  for (const std::string& name : names) {
    const auto value_at = [results, name](Index row) -> double {
      const average::Constants& own = results->fitted->model_of(row).vocabulary.constants;
      return own.contains(name) ? own.at(name) : NAN;
    };
    constants.add_computed_number(name, value_at);
  }
  candidates.nest("constants", std::move(constants));
}

// What only abic's own fits have.
void add_diagnostics(Records& candidates, const SharedResults& results) {
  candidates.add_computed_number("effective_dof", table_column(results, FitTable::EFFECTIVE_DOF))
      .add_computed_number("chi2_prior", table_column(results, FitTable::CHI2_PRIOR));
  if (!results->fitted->analysis.is_correlated) {
    candidates.add_computed_number("chi2_unit", table_column(results, FitTable::CHI2_UNIT));
    return;
  }
  candidates.add_computed_number("Q", [results](Index row) { return results->q_value(row); })
      .add_computed_number("log_evidence", table_column(results, FitTable::LOG_EVIDENCE))
      .add_computed_number("evidence_weight",
                           [results](Index row) { return results->fitted->evidence.weights[row]; });
  if (results->fitted->analysis.svd_cut == 0) return;
  candidates.add("svd_modes", [&](Index row) {
    return std::llround(results->fits.values(row, FitTable::RAISED_MODES));
  });
}

}  // namespace

Records candidates_of(const std::shared_ptr<const Results>& results) {
  const FitTable& fits = results->fits;
  const auto counts = [&](FitTable::Column column) {
    return [&fits, column](Index row) { return std::llround(fits.values(row, column)); };
  };

  Records candidates(positions(fits.size()));
  candidates.add_computed_text("model", [results](Index row) { return results->model_name(row); });
  if (results->fitted) {
    add_ranges(candidates, *results->fitted);
    add_constants(candidates, results);
  }
  candidates.add_computed_text("label", [results](Index row) { return results->label(row); });
  candidates.add("k", counts(FitTable::K));
  candidates.add("cut", counts(FitTable::CUT));
  candidates.add_computed_number("chi2", table_column(results, FitTable::CHI2));
  // Fits made elsewhere may state a fraction of a degree of freedom, or none.
  if (results->fitted) {
    candidates.add("dof", counts(FitTable::DOF));
  } else {
    candidates.add_computed_number("dof", table_column(results, FitTable::DOF));
  }
  candidates.add_computed_number("p_value", [results](Index row) { return results->p_value(row); });
  if (results->fitted) add_diagnostics(candidates, results);

  Records weights(positions(fits.size()));
  for (const Weighting& weighting : results->weightings) {
    candidates.add_computed_number(
        weighting.name(), table_column(results, Index{FitTable::CRITERIA} + weighting.criterion));
    weights.add_computed_number(
        weighting.name(), [results, &weighting](Index row) { return weighting.weights[row]; });
  }
  candidates.nest("weights", std::move(weights));
  candidates.nest("observables", estimates_of(results));
  if (results->fitted) candidates.nest("parameters", parameters_by_name(results)).optional();

  const auto failure_of = [results](Index row) {
    const average::Failure failure = results->fits.failure(row);
    return std::string(failure == average::Failure::none ? "" : describe(failure));
  };
  candidates.add_computed_text("failure", failure_of).optional();
  return candidates;
}

std::optional<Records> parameter_list(const std::shared_ptr<const Results>& results) {
  const FittedParameters& parameters = results->fitted->parameters;
  if (names_with_columns(*results) == std::ssize(parameters.names)) return std::nullopt;
  Records list(positions(std::ssize(parameters.values)));
  list.add("candidate", [&](Index i) {
    return std::ranges::upper_bound(parameters.starts, i) - parameters.starts.begin() - 1;
  });
  list.add_computed_text("name", [results, &parameters](Index i) {
    return parameters.names[parameters.values[i].name];
  });
  for (const auto& [key, member] : PARAMETER_PARTS) {
    list.add_computed_number(
        key, [results, &parameters, part = member](Index i) { return parameters.values[i].*part; });
  }
  return list;
}

}  // namespace abic::io
