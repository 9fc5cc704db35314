#include "abic/io/results/average_document.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "io/results/candidate_records.h"

namespace abic::io {
namespace {

using average::Average;
using average::Fitted;
using average::Results;
using average::Weighting;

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
  if (std::optional<Records> list = parameter_list(results)) {
    document.add("parameters", std::move(*list));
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
