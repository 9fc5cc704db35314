#include "abic/io/results/average_results.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "abic/core/weights.h"
#include "abic/io/base/hdf5.h"

namespace abic::io {
namespace {

constexpr double ALL_THE_WEIGHT = 0.99;
// A p-value below this is no fit.
constexpr double POOR_FIT = 0.01;

// There may be a million candidates, so their objects are built without searches or regrowth.
class Members {
 public:
  explicit Members(std::size_t room) { list().reserve(room); }

  template <class Value>
  Members& add(std::string_view key, Value&& value) {
    list().emplace_back(key, std::forward<Value>(value));
    return *this;
  }
  Json done() { return std::move(object_); }

 private:
  Json::object_t::Container& list() { return object_.get_ref<Json::object_t&>(); }

  Json object_ = Json::object();
};

// What one criterion makes of the fits.
struct Weighting {
  average::Criterion criterion;
  Vector weights;
  std::vector<average::Average> averages;

  const char* name() const { return average::CRITERION_NAMES[criterion]; }
};

double p_value(const average::FitTable& fits, Index row) {
  const double dof = fits.values(row, average::FitTable::DOF);
  return std::isnan(dof) ? dof : chi2_p_value(fits.values(row, average::FitTable::CHI2), dof);
}

Json to_json(const average::Average& average) {
  return {{"mean", average.mean},
          {"statistical", average.statistical},
          {"systematic", average.systematic},
          {"total", average.total()}};
}

// Splits coordinates into their series, and gives the points of each to `describe`.
template <class Describe>
Json by_series(const average::Points& names, const Matrix& coordinates, Describe describe) {
  std::map<Index, std::vector<Index>> members;
  for (Index i = 0; i < coordinates.cols(); ++i) {
    members[static_cast<Index>(coordinates(coordinates.rows() - 1, i))].push_back(i);
  }
  Json list = Json::array();
  for (const auto& [series, points] : members) {
    Json entry = {{"series", names.series[series]}, {"x", json_list(coordinates(0, points))}};
    for (Index i = 1; i < std::ssize(names.variables); ++i) {
      entry["other_variables"][names.variables[i]] = json_list(coordinates(i, points));
    }
    describe(points, entry);
    list.push_back(std::move(entry));
  }
  return list;
}

class Report {
 public:
  Report(const AverageJob& job, const average::FitTable& fits)
      : job_(job), fits_(fits), candidates_(job.analysis.candidates()) {
    if (fits.failures() == fits.values.rows()) {
      throw InputError::at(job.analysis.models.front().place,
                           "every fit failed, from every start; for {}, {}", label(0),
                           describe(fits.failure(0)));
    }
    if (job.finished) observables_ = job.finished->observables;
    for (const average::NamedFormula& named : job.analysis.observables)
      observables_.push_back(named.name);
    const average::Criterion last = job.finished                   ? average::BAIC
                                    : job.observations.samples > 0 ? average::PPIC
                                                                   : average::BPIC;
    for (const average::Criterion criterion : {average::BAIC, average::BPIC, average::PPIC}) {
      if (criterion > last) break;
      const Vector weights = fits.weights(criterion);
      weightings_.push_back({criterion, weights, fits.averages(weights)});
    }
  }

  Json json() const {
    Json candidates = Json::array(), averages;
    for (Index row = 0; row < fits_.values.rows(); ++row) candidates.push_back(candidate(row));
    for (const Weighting& weighting : weightings_) {
      for (std::size_t i = 0; i < observables_.size(); ++i) {
        averages[weighting.name()][observables_[i]] = to_json(weighting.averages[i]);
      }
    }
    Members results(10);
    results.add("candidates", std::move(candidates))
        .add("averages", std::move(averages))
        .add("criterion", leading().name())
        .add("observables", observables_)
        .add("failed", fits_.failures())
        .add("notes", notes());
    if (job_.finished) return results.done();
    results.add("variables", job_.observations.points.variables)
        .add("points", job_.observations.points.size())
        .add("samples", job_.observations.samples);
    if (job_.grid.size() > 0) results.add("functions", functions());
    return results.done();
  }

 private:
  const Weighting& leading() const {
    return weightings_.back().criterion == average::PPIC ? weightings_.back() : weightings_.front();
  }

  std::string label(Index row) const {
    if (job_.finished) return job_.finished->names[row];
    const auto [model_number, variant, range] = candidates_[row];
    const average::FitModel& model = job_.analysis.models[model_number];
    if (model.ranges() == 1 && fits_.values(row, average::FitTable::CUT) == 0)
      return model.name_of(variant);
    return model.name_of(variant) + " " + model.describe_range(model.bounds_of(range));
  }

  void add_model(Index row, Members& entry) const {
    const auto [model_number, variant, range] = candidates_[row];
    const average::FitModel& model = job_.analysis.models[model_number];
    const std::vector<double> bounds = model.bounds_of(range);
    entry.add("model", model.name_of(variant))
        .add("x_min", bounds[model.parts.front().x_min])
        .add("x_max", bounds[model.parts.front().x_max]);
    if (job_.observations.points.series.size() == 1) return;
    Json ranges;
    for (const average::Part& part : model.parts) {
      ranges.push_back({{"series", job_.observations.points.series[part.series]},
                        {"x_min", bounds[part.x_min]},
                        {"x_max", bounds[part.x_max]}});
    }
    entry.add("ranges", std::move(ranges));
  }

  Json candidate(Index row) const {
    const auto value = [&](Index column) { return fits_.values(row, column); };
    Members entry(16), weights(weightings_.size()), observables(observables_.size());
    if (job_.finished) {
      entry.add("model", label(row));
    } else {
      add_model(row, entry);
    }
    entry.add("label", label(row))
        .add("k", std::llround(value(average::FitTable::K)))
        .add("cut", std::llround(value(average::FitTable::CUT)))
        .add("chi2", value(average::FitTable::CHI2))
        .add("dof", job_.finished ? Json(value(average::FitTable::DOF))
                                  : Json(llround(value(average::FitTable::DOF))))
        .add("p_value", p_value(fits_, row));
    for (const Weighting& weighting : weightings_) {
      entry.add(weighting.name(), value(Index{average::FitTable::CRITERIA} + weighting.criterion));
      weights.add(weighting.name(), weighting.weights[row]);
    }
    for (Index i = 0; i < std::ssize(observables_); ++i) {
      observables.add(
          observables_[i],
          Members(2).add("mean", fits_.mean(row, i)).add("sd", fits_.sd(row, i)).done());
    }
    entry.add("weights", weights.done()).add("observables", observables.done());
    if (fits_.failure(row) != average::Failure::none)
      entry.add("failure", describe(fits_.failure(row)));
    return entry.done();
  }

  Json functions() const {
    const auto describe = [&](const std::vector<Index>& points, Json& entry) {
      for (const Weighting& weighting : weightings_) {
        for (const Index point : points) {
          const Json parts = to_json(weighting.averages[observables_.size() + point]);
          for (const auto& [key, part] : parts.items()) {
            entry[weighting.name()][key].push_back(part);
          }
        }
      }
    };
    return by_series(job_.observations.points, job_.grid, describe);
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> all = job_.log.notes;
    if (job_.finished) {
      all.emplace_back("BPIC and PPIC are absent: they need the models and the data.");
    } else if (job_.observations.samples == 0) {
      all.emplace_back("PPIC is absent: it needs samples, and these data are means.");
    }
    const std::vector<std::string>& variables = job_.observations.points.variables;
    if (variables.size() > 1 && fits_.values.col(average::FitTable::CUT).maxCoeff() > 0) {
      all.push_back(fmt::format("The ranges are in the first variable, {}.", variables.front()));
    }
    if (fits_.failures() > 0) {
      all.push_back(fmt::format("{} of {} fits failed from every start, and have no weight.",
                                fits_.failures(), fits_.values.rows()));
    }
    const std::vector<Index> heaviest = heaviest_candidates(leading().weights);
    if (heaviest.size() == 1) {
      all.push_back(fmt::format(
          "One candidate, {}, carries all the weight, so the systematic error says little.",
          label(heaviest.front())));
    }
    double best = NAN;
    for (const Index row : heaviest) best = std::fmax(best, p_value(fits_, row));
    if (best < POOR_FIT) {
      all.push_back(fmt::format(
          "None of the candidates that carry the weight fits the data: the best p-value is {:.2g}.",
          best));
    }
    return all;
  }

  const AverageJob& job_;
  const average::FitTable& fits_;
  std::vector<average::Candidate> candidates_;
  std::vector<std::string> observables_;
  std::vector<Weighting> weightings_;
};

}  // namespace

std::vector<Index> heaviest_candidates(const Vector& weights) {
  std::vector<Index> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index row) { return std::pair(-weights[row], row); });
  std::size_t count = 0;
  for (double sum = 0; sum < ALL_THE_WEIGHT && count < order.size();) {
    sum += weights[order[count++]];
  }
  order.resize(count);
  return order;
}

Json average_results(const AverageJob& job, const average::FitTable& fits) {
  return Report(job, fits).json();
}

void write_average_inputs(const Hdf5Group& file, const AverageJob& job) {
  file.write("job", job.text);
  if (job.finished) return;
  const average::Observations& data = job.observations;
  const auto describe = [&](const std::vector<Index>& points, Json& entry) {
    entry["mean"] = json_list(data.mean(points));
    entry["standard_error"] = json_list(data.covariance.diagonal()(points).cwiseSqrt());
  };
  write_json(file, {{"data", by_series(data.points, data.points.coordinates, describe)}});
}

Json closure_results(const average::Closure& closure,
                     const std::vector<average::ClosureRow>& rows) {
  Json list = Json::array();
  for (const average::ClosureRow& row : rows) {
    list.push_back({{"size", row.size},
                    {"criterion", average::CRITERION_NAMES[row.criterion]},
                    {"observable", closure.analysis.observables[row.observable].name},
                    {"truth", closure.truth.observables[row.observable]},
                    {"bias", row.error.mean()},
                    {"bias_se", row.error.standard_error()},
                    {"rms_error", row.rms_error()},
                    {"rms_error_se", row.rms_error_se()},
                    {"mean_total", row.total.mean()},
                    {"mean_total_se", row.total.standard_error()},
                    {"mean_statistical", row.mean_statistical},
                    {"mean_systematic", row.mean_systematic},
                    {"coverage95", row.covered.mean()},
                    {"coverage95_se", row.covered.standard_error()},
                    {"failed", row.failed},
                    {"failed_fits", row.failed_fits}});
  }
  return {{"seed", closure.seed},
          {"candidates", closure.analysis.candidates().size()},
          {"rows", std::move(list)}};
}

}  // namespace abic::io
