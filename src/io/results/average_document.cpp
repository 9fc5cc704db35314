#include "abic/io/results/average_document.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace abic::io {
namespace {

using average::Average;
using average::FitTable;
using average::Fitted;
using average::FittedParameter;
using average::FittedParameters;
using average::Results;
using average::Weighting;

// A list of records, one for each position.
using Records = Columns<decltype(positions(0))>;

// The parts of an Average, by their keys.
using AveragePart = double (*)(const Average&);
using AverageParts = std::vector<std::pair<const char*, AveragePart>>;

AverageParts parts_under(const Weighting& weighting) {
  AverageParts parts = {{"mean", [](const Average& average) { return average.mean; }},
                        {"statistical", [](const Average& average) { return average.statistical; }},
                        {"systematic", [](const Average& average) { return average.systematic; }},
                        {"total", [](const Average& average) { return average.total(); }}};
  if (average::has_error(weighting.criterion)) {
    parts.emplace(parts.begin() + 1, "error", [](const Average& average) { return average.error; });
  }
  return parts;
}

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

// A record for each parameter of each candidate, for a job with too many names for columns.
Records parameter_list(const SharedResults& results) {
  const FittedParameters& parameters = results->fitted->parameters;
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

Document averages_of(const Results& results) {
  Document by_criterion;
  for (const Weighting& weighting : results.weightings) {
    Document by_observable;
    for (std::size_t i = 0; i < results.observables.size(); ++i) {
      Document parts;
      for (const auto& [key, part] : parts_under(weighting))
        parts.add(key, part(weighting.observables[i]));
      by_observable.add(results.observables[i], std::move(parts));
    }
    by_criterion.add(weighting.name(), std::move(by_observable));
  }
  return by_criterion;
}

// Splits the points of the data or of a grid by their series, for a list with a record for each.
class BySeries {
 public:
  BySeries(const average::Points& names, const Matrix& coordinates)
      : names_(names), coordinates_(coordinates) {
    std::map<Index, std::vector<Index>> points_of;
    for (Index point = 0; point < coordinates.cols(); ++point) {
      points_of[static_cast<Index>(coordinates(coordinates.rows() - 1, point))].push_back(point);
    }
    series_.assign(points_of.begin(), points_of.end());
  }

  Records empty_records() const { return Records(positions(std::ssize(series_))); }

  // Records that have each series' name and the coordinates of its points.
  Records records() const {
    Records list = empty_records();
    list.add("series", [&](Index i) { return names_.series[series_[i].first]; });
    add_values(list, "x", [&](Index point) { return coordinates_(0, point); });
    if (names_.variables.size() == 1) return list;
    Records others = empty_records();
    for (Index i = 1; i < std::ssize(names_.variables); ++i) {
      add_values(others, names_.variables[i], [&](Index point) { return coordinates_(i, point); });
    }
    list.nest("other_variables", std::move(others));
    return list;
  }

  // Gives each series' record a list of the values at its points.
  void add_values(Records& list, std::string key, const std::function<double(Index)>& at) const {
    list.add(std::move(key), [&](Index i) {
      const std::vector<Index>& points = series_[i].second;
      return column_of(std::ssize(points), [&](Index position) { return at(points[position]); });
    });
  }

 private:
  const average::Points& names_;
  const Matrix& coordinates_;
  // Each series that has any of the points, with those points.
  std::vector<std::pair<Index, std::vector<Index>>> series_;
};

Records functions_of(const Results& results) {
  const BySeries by_series(results.fitted->points, results.fitted->grid);
  Records functions = by_series.records();
  for (const Weighting& weighting : results.weightings) {
    Records band = by_series.empty_records();
    for (const auto& part : parts_under(weighting)) {
      by_series.add_values(band, part.first,
                           [&](Index point) { return part.second(weighting.function[point]); });
    }
    functions.nest(weighting.name(), std::move(band));
  }
  return functions;
}

void add_comparison(Records& data, const BySeries& by_series, const average::Comparison& with) {
  const auto add = [&](Records& list, const char* key, const Vector& values) {
    by_series.add_values(list, key, [&](Index point) { return values[point]; });
  };
  const auto band_of = [&](const std::vector<Average>& averages) {
    Records band = by_series.empty_records();
    by_series.add_values(band, "mean", [&](Index point) { return averages[point].mean; });
    by_series.add_values(band, "total", [&](Index point) { return averages[point].total(); });
    return band;
  };
  data.nest("function", band_of(with.function));
  add(data, "residual", with.residual);
  by_series.add_values(data, "is_kept", [&](Index point) { return with.is_kept[point] ? 1 : 0; });
  if (with.shifted.size() > 0) add(data, "shifted_mean", with.shifted);
  if (with.effective_mass.size() == 0) return;
  Records mass = by_series.empty_records();
  add(mass, "mean", with.effective_mass);
  add(mass, "standard_error", with.effective_mass_error);
  mass.nest("function", band_of(with.fitted_effective_mass));
  data.nest("effective_mass", std::move(mass));
}

// A bootstrap has none.
average::Autocorrelation measured_in(const average::Ensemble& ensemble) {
  return ensemble.autocorrelation.value_or(average::Autocorrelation{NAN, NAN, 0, NAN});
}

// The slowest ensemble's autocorrelation, and a list of all if the job names them.
void add_ensembles(Document& document, const std::vector<average::Ensemble>& ensembles) {
  using average::Ensemble;
  const Ensemble& slowest = *std::ranges::max_element(ensembles, {}, [](const Ensemble& one) {
    return one.autocorrelation ? std::fmax(one.autocorrelation->factor, 0) : -1;
  });
  if (const auto& measured = slowest.autocorrelation) {
    document.add("autocorrelation", Document()
                                        .add("tau_int", measured->integrated_time())
                                        .add("tau_int_se", measured->integrated_time_se())
                                        .add("window", measured->window)
                                        .add("factor", slowest.allowance.factor));
  }
  if (slowest.name.empty()) return;
  document.add(
      "ensembles",
      Columns(ensembles)
          .add("name", &Ensemble::name)
          .add("points", [](const Ensemble& one) { return one.points.end - one.points.first; })
          .add("samples", &Ensemble::samples)
          .add("tau_int", [](const Ensemble& one) { return measured_in(one).integrated_time(); })
          .add("tau_int_se",
               [](const Ensemble& one) { return measured_in(one).integrated_time_se(); })
          .add("factor", [](const Ensemble& one) { return one.allowance.factor; }));
}

Records data_of(const Fitted& fitted) {
  const BySeries by_series(fitted.points, fitted.points.coordinates);
  Records data = by_series.records();
  by_series.add_values(data, "mean", [&](Index point) { return fitted.mean[point]; });
  by_series.add_values(data, "standard_error",
                       [&](Index point) { return fitted.standard_error[point]; });
  if (fitted.comparison) add_comparison(data, by_series, *fitted.comparison);
  return data;
}

Document evidence_averages_of(const Results& results) {
  Document by_observable;
  for (std::size_t i = 0; i < results.observables.size(); ++i) {
    const Average& average = results.fitted->evidence.observables[i];
    by_observable.add(results.observables[i],
                      Document().add("mean", average.mean).add("total", average.total()));
  }
  return by_observable;
}

Document variations_of(const Results& results) {
  using Share = average::AlternativeShare;
  const average::VariationSplit& split = results.fitted->variations;
  Document edges;
  Columns observables(split.alternatives);
  for (Index i = 0; i < std::ssize(results.observables); ++i) {
    edges.add(results.observables[i], Vector(split.edges.row(i)));
    observables.nest(
        results.observables[i],
        Columns(split.alternatives)
            .add("mean", [&](const Share& share) { return share.observables[i].mean; })
            .add("total", [&](const Share& share) { return share.observables[i].total(); })
            .add("histogram", [&](const Share& share) { return Vector(share.histogram.row(i)); }));
  }
  return Document()
      .add("edges", std::move(edges))
      .add("alternatives", Columns(split.alternatives)
                               .add("term", &Share::term)
                               .add("name", &Share::name)
                               .add("weight", &Share::weight)
                               .nest("observables", std::move(observables)));
}

Document budget_of(const Results& results) {
  using average::BudgetLine;
  const auto sds_of = [&](const std::vector<BudgetLine>& lines) {
    Columns observables(lines);
    for (Index i = 0; i < std::ssize(results.observables); ++i) {
      observables.add(results.observables[i], [&](const BudgetLine& line) { return line.sds[i]; });
    }
    return observables;
  };
  const auto group = [](const BudgetLine& line) { return line.source.group; };
  const average::Budget& budget = results.covariances.budget;
  return Document()
      .add("groups",
           Columns(budget.groups).add("name", group).nest("observables", sds_of(budget.groups)))
      .add("sources", Columns(budget.sources)
                          .add("group", group)
                          .add("name", [](const BudgetLine& line) { return line.source.name; })
                          .nest("observables", sds_of(budget.sources)));
}

// Side by side, since their sizes differ widely.
Document influences_of(const std::vector<average::Influence>& influences) {
  std::vector<std::string> sources;
  std::vector<Index> sizes;
  for (const auto& [source, values] : influences) {
    sources.push_back(source);
    sizes.push_back(values.cols());
  }
  Matrix all(influences.front().values.rows(), std::reduce(sizes.begin(), sizes.end()));
  Index first = 0;
  for (const auto& [source, values] : influences) {
    all.middleCols(first, values.cols()) = values;
    first += values.cols();
  }
  return Document().add("sources", sources).add("sizes", sizes).add("values", all);
}

}  // namespace

Document document_of(const std::shared_ptr<const Results>& results, Shown functions) {
  Document document;
  document.add("candidates", candidates_of(results))
      .add("averages", averages_of(*results))
      .add("criterion", results->leading().name())
      .add("observables", results->observables)
      .add("observable_covariance", results->covariances.of_observables)
      .add("failed", results->fits.failures())
      .add("notes", results->notes);
  if (!results->fitted) return document;

  const Fitted& fitted = *results->fitted;
  document.add("variables", fitted.points.variables)
      .add("points", fitted.points.size())
      .add("samples", fitted.samples);
  if (fitted.grid.size() > 0) document.add("functions", functions_of(*results), functions);
  if (fitted.analysis.is_correlated)
    document.add("evidence_averages", evidence_averages_of(*results));
  const average::Budget& budget = results->covariances.budget;
  if (!budget.sources.empty()) document.add("budget", budget_of(*results));
  if (!budget.influences.empty()) {
    document.add("influences", influences_of(budget.influences), Shown::in_file);
  }
  document.add("data_checksums", fitted.checksums, Shown::in_file);
  if (names_with_columns(*results) < std::ssize(fitted.parameters.names)) {
    document.add("parameters", parameter_list(results));
  }
  if (const Matrix& covariance = results->covariances.of_grid; covariance.size() > 0) {
    document.add("function_covariance", covariance);
  }
  add_ensembles(document, fitted.ensembles);
  document.add("data", data_of(fitted), Shown::in_file);
  if (!fitted.variations.alternatives.empty()) {
    document.add("variations", variations_of(*results), Shown::in_file);
  }
  return document;
}

}  // namespace abic::io
