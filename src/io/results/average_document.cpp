#include "abic/io/results/average_document.h"

#include <cmath>
#include <map>

namespace abic::io {
namespace {

using average::Average;
using average::FitTable;
using average::Fitted;
using average::Results;
using average::Weighting;

// A list of records, one for each position.
using Records = Columns<decltype(positions(0))>;

// The parts of an Average, by their keys.
using AveragePart = double (*)(const Average&);
constexpr std::pair<const char*, AveragePart> AVERAGE_PARTS[] = {
    {"mean", [](const Average& average) { return average.mean; }},
    {"statistical", [](const Average& average) { return average.statistical; }},
    {"systematic", [](const Average& average) { return average.systematic; }},
    {"total", [](const Average& average) { return average.total(); }}};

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

Records estimates_of(const Results& results) {
  const FitTable& fits = results.fits;
  Records observables(positions(fits.size()));
  for (Index i = 0; i < std::ssize(results.observables); ++i) {
    observables.nest(results.observables[i],
                     Records(positions(fits.size()))
                         .add("mean", [&](Index row) { return fits.mean(row, i); })
                         .add("sd", [&](Index row) { return fits.sd(row, i); }));
  }
  return observables;
}

Records candidates_of(const std::shared_ptr<const Results>& results) {
  const FitTable& fits = results->fits;
  const auto numbers = [&](FitTable::Column column) {
    return [&fits, column](Index row) { return fits.values(row, column); };
  };
  const auto counts = [&](FitTable::Column column) {
    return [&fits, column](Index row) { return std::llround(fits.values(row, column)); };
  };

  Records candidates(positions(fits.size()));
  candidates.add_computed_text("model", [results](Index row) { return results->model_name(row); });
  if (results->fitted) add_ranges(candidates, *results->fitted);
  candidates.add_computed_text("label", [results](Index row) { return results->label(row); });
  candidates.add("k", counts(FitTable::K));
  candidates.add("cut", counts(FitTable::CUT));
  candidates.add("chi2", numbers(FitTable::CHI2));
  // Fits made elsewhere may state a fraction of a degree of freedom, or none.
  if (results->fitted) {
    candidates.add("dof", counts(FitTable::DOF));
  } else {
    candidates.add("dof", numbers(FitTable::DOF));
  }
  candidates.add("p_value", [&](Index row) { return results->p_values[row]; });

  Records weights(positions(fits.size()));
  for (const Weighting& weighting : results->weightings) {
    candidates.add(weighting.name(),
                   [&](Index row) { return fits.criterion(row, weighting.criterion); });
    weights.add(weighting.name(), [&](Index row) { return weighting.weights[row]; });
  }
  candidates.nest("weights", std::move(weights));
  candidates.nest("observables", estimates_of(*results));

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
      for (const auto& [key, part] : AVERAGE_PARTS) parts.add(key, part(weighting.observables[i]));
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
    for (const auto& part : AVERAGE_PARTS) {
      by_series.add_values(band, part.first,
                           [&](Index point) { return part.second(weighting.function[point]); });
    }
    functions.nest(weighting.name(), std::move(band));
  }
  return functions;
}

Records data_of(const Fitted& fitted) {
  const BySeries by_series(fitted.points, fitted.points.coordinates);
  Records data = by_series.records();
  by_series.add_values(data, "mean", [&](Index point) { return fitted.mean[point]; });
  by_series.add_values(data, "standard_error",
                       [&](Index point) { return fitted.standard_error[point]; });
  return data;
}

}  // namespace

Document document_of(const std::shared_ptr<const Results>& results, Shown functions) {
  Document document;
  document.add("candidates", candidates_of(results))
      .add("averages", averages_of(*results))
      .add("criterion", results->leading().name())
      .add("observables", results->observables)
      .add("failed", results->fits.failures())
      .add("notes", results->notes);
  if (!results->fitted) return document;

  const Fitted& fitted = *results->fitted;
  document.add("variables", fitted.points.variables)
      .add("points", fitted.points.size())
      .add("samples", fitted.samples);
  if (fitted.grid.size() > 0) document.add("functions", functions_of(*results), functions);
  document.add("data", data_of(fitted), Shown::in_file);
  return document;
}

}  // namespace abic::io
