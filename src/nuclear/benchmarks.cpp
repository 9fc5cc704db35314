#include "abic/nuclear/benchmarks.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/covariance/checks.h"

namespace abic::nuclear {
namespace {

// One of a benchmark's numbers, with the name that the user knows it by.
struct Column {
  std::optional<double> Benchmark::*field;
  std::string_view name;
  // Whether a planned experiment leaves it empty.
  bool is_result = false;
};
constexpr Column MEASURED{&Benchmark::measured, "measured", true};
constexpr Column MEASURED_SD{&Benchmark::measured_sd, "measured_sd"};
constexpr Column CALCULATED{&Benchmark::calculated, "calculated"};
constexpr Column CALCULATED_SD{&Benchmark::calculated_sd, "calculated_sd"};
constexpr Column RESIDUAL{&Benchmark::residual, "residual", true};

void validate_rows(const std::vector<Benchmark>& benchmarks) {
  const bool has_groups =
      std::ranges::any_of(benchmarks, [](const Benchmark& row) { return !row.group.empty(); });
  std::map<std::string, std::string> places_by_name;
  for (const Benchmark& row : benchmarks) {
    if (row.name.empty()) throw InputError::at(row.place, "the name is empty");
    if (const auto [earlier, is_new] = places_by_name.emplace(row.name, row.place); !is_new) {
      throw InputError::at(row.place, "the name \"{}\" is taken already, at {}", row.name,
                           earlier->second);
    }
    if (has_groups && row.group.empty()) {
      throw InputError::at(row.place, "the group is empty, though other experiments have one");
    }
    for (const Column& column : {MEASURED_SD, CALCULATED_SD}) {
      if ((row.*column.field).value_or(0) >= 0) continue;
      throw InputError::at(row.place, "{} must not be negative", column.name);
    }
  }
}

void require_square(const StatedMatrix& matrix, Index experiments) {
  if (matrix.values.rows() == experiments && matrix.values.cols() == experiments) return;
  throw InputError::at(matrix.place, "has {} rows and no names, but there are {} experiments",
                       matrix.values.rows(), experiments);
}

void validate_covariance(const StatedMatrix& matrix, const std::vector<Benchmark>& benchmarks) {
  require_square(matrix, std::ssize(benchmarks));
  with_place(matrix.place, [&] { covariance::checked_covariance(matrix.values); });
}

void validate_correlation(const StatedMatrix& matrix, const std::vector<Benchmark>& benchmarks) {
  constexpr double ROUNDING = 1e-4;
  require_square(matrix, std::ssize(benchmarks));
  const Matrix& correlation = matrix.values;
  Index i = 0, j = 0;
  if ((correlation.diagonal().array() - 1).abs().maxCoeff(&i) > ROUNDING) {
    throw InputError::at(matrix.place, "the correlation of \"{}\" with itself is {:g}, not 1",
                         benchmarks[i].name, correlation(i, i));
  }
  if (correlation.cwiseAbs().maxCoeff(&i, &j) > 1 + ROUNDING) {
    throw InputError::at(matrix.place,
                         "the correlation of \"{}\" with \"{}\" is {:g}, outside -1 to 1",
                         benchmarks[i].name, benchmarks[j].name, correlation(i, j));
  }
}

void validate_errors(const StatedErrors& errors, std::string_view kind,
                     const std::vector<Benchmark>& benchmarks) {
  if (errors.covariance && errors.correlation) {
    throw InputError::at(errors.correlation->place,
                         "\"{0}_correlation\" cannot stand beside \"{0}_covariance\"", kind);
  }
  if (errors.covariance) validate_covariance(*errors.covariance, benchmarks);
  if (errors.correlation) validate_correlation(*errors.correlation, benchmarks);
}

void validate_matrix_name(const std::string& name, const std::string& place) {
  const std::string lower = lower_case(name);
  if (lower == "vm" || lower == "ve" || lower == "i") {
    throw InputError::at(place, "\"{}\" is a name that jobs give to another matrix", name);
  }
  // The name becomes part of a path in the problem file.
  const bool has_separator = name.find('/') != name.npos || name.find('\0') != name.npos;
  if (name.empty() || name == "." || has_separator) {
    throw InputError::at(place, "\"{}\" cannot name a matrix, which needs a name without a slash",
                         name);
  }
}

// A column's values, or nothing if no row has one. A planned experiment's result is NaN.
std::optional<Vector> values_of(const Column& column, const std::vector<Benchmark>& benchmarks) {
  const auto is_filled = [&](const Benchmark& row) { return (row.*column.field).has_value(); };
  if (std::ranges::none_of(benchmarks, is_filled)) return std::nullopt;
  Vector values(benchmarks.size());
  for (Index i = 0; i < values.size(); ++i) {
    const std::optional<double>& value = benchmarks[i].*column.field;
    if (!value && !column.is_result) {
      throw InputError::at(benchmarks[i].place, "has no value for {}, though other rows have",
                           column.name);
    }
    values[i] = value.value_or(std::nan(""));
  }
  return values;
}

// Sets the residual, and returns the factors that make the benchmarks' uncertainties relative.
Vector set_residual(const std::vector<Benchmark>& benchmarks, covariance::Responses& responses) {
  responses.residual = values_of(RESIDUAL, benchmarks);
  const auto measured = values_of(MEASURED, benchmarks);
  const auto calculated = values_of(CALCULATED, benchmarks);
  const std::string& place = benchmarks.front().place;
  if (responses.residual && (measured || calculated)) {
    throw InputError::at(place,
                         "has a residual beside a measured or calculated value; give one or the "
                         "other, since they put the standard deviations in different units");
  }
  if (measured && !calculated) {
    throw InputError::at(place, "has a measured value, but none in a column named calculated");
  }
  if (!calculated) return Vector::Ones(std::ssize(benchmarks));
  if (Index row = 0; calculated->cwiseAbs().minCoeff(&row) == 0) {
    throw InputError::at(benchmarks[row].place,
                         "the calculated value is zero, and residuals are relative to it; for "
                         "absolute responses give a column named residual");
  }
  if (measured) responses.residual = (*measured - *calculated).cwiseQuotient(*calculated);
  if (measured && responses.residual->array().isInf().any()) {
    throw InputError::at(place, "a residual (E - C) / C overflows");
  }
  return calculated->cwiseInverse();
}

// Ve or Vm in the benchmarks' units: from a matrix, or from a column and any correlations.
std::optional<Matrix> stated_covariance(const StatedErrors& errors, const Column& column,
                                        const std::vector<Benchmark>& benchmarks) {
  const std::optional<Vector> sd = values_of(column, benchmarks);
  if (errors.covariance) {
    for (Index i = 0; sd && i < sd->size(); ++i) {
      const double implied = std::sqrt(errors.covariance->values(i, i));
      if (std::abs(implied - (*sd)[i]) <= 0.05 * implied) continue;
      throw InputError::at(errors.covariance->place,
                           "gives \"{}\" a standard deviation of {:g}, but its {} is {:g}; both "
                           "must be in the units of the measured value",
                           benchmarks[i].name, implied, column.name, (*sd)[i]);
    }
    return errors.covariance->values;
  }
  if (errors.correlation && !sd) {
    throw InputError::at(errors.correlation->place, "needs a column named {} in the table",
                         column.name);
  }
  if (!sd) return std::nullopt;
  if (!errors.correlation) return sd->cwiseAbs2().asDiagonal().toDenseMatrix();
  return errors.correlation->values.cwiseProduct(*sd * sd->transpose());
}

}  // namespace

void validate(const BenchmarkSet& set) {
  if (set.benchmarks.empty()) throw InputError::at(set.place, "has no experiments");
  if (std::ssize(set.benchmarks) > limits::EXPERIMENTS) {
    throw InputError::at(set.place, "has {} experiments, above the limit of {}",
                         set.benchmarks.size(), limits::EXPERIMENTS);
  }
  validate_rows(set.benchmarks);
  validate_errors(set.experiment, "experiment", set.benchmarks);
  validate_errors(set.method, "method", set.benchmarks);
  for (const auto& [name, matrix] : set.matrices) {
    validate_matrix_name(name, matrix.place);
    validate_covariance(matrix, set.benchmarks);
  }
}

bool states_errors(const BenchmarkSet& set) {
  const auto has_any = [](const Benchmark& row) {
    return row.measured || row.measured_sd || row.calculated_sd || row.residual;
  };
  return set.experiment.covariance || set.experiment.correlation || set.method.covariance ||
         set.method.correlation || std::ranges::any_of(set.benchmarks, has_any);
}

covariance::Responses responses_of(const BenchmarkSet& set) {
  covariance::Responses responses;
  // A group is spelled as it first is.
  std::map<std::string, std::string> spellings;
  for (const Benchmark& benchmark : set.benchmarks) {
    responses.experiment_names.push_back(benchmark.name);
    if (benchmark.group.empty()) continue;
    const auto spelling = spellings.emplace(lower_case(benchmark.group), benchmark.group).first;
    responses.experiment_groups.push_back(spelling->second);
  }
  for (const auto& [name, matrix] : set.matrices) responses.matrices[name] = matrix.values;
  if (!states_errors(set)) {
    responses.experiment_covariance =
        BlockDiagonal::of_diagonal(Vector::Zero(responses.experiments()));
    return responses;
  }
  const Vector scales = set_residual(set.benchmarks, responses);
  const auto relative = [&](const StatedErrors& errors, const Column& column) {
    std::optional<Matrix> matrix = stated_covariance(errors, column, set.benchmarks);
    if (!matrix) return matrix;
    matrix->array() *= (scales * scales.transpose()).array();
    if (!matrix->allFinite())
      throw InputError::at(set.place, "has a {} that overflows", column.name);
    return matrix;
  };
  std::optional<Matrix> experiment = relative(set.experiment, MEASURED_SD);
  if (!experiment) {
    throw InputError::at(set.benchmarks.front().place,
                         "has no value in a column named measured_sd, and the job has no "
                         "experiment_covariance");
  }
  responses.experiment_covariance = std::move(*experiment);
  responses.method_covariance = relative(set.method, CALCULATED_SD);
  return responses;
}

}  // namespace abic::nuclear
