#include "abic/io/jobs/import_job.h"

#include <algorithm>
#include <cmath>

#include "abic/core/text.h"
#include "io/jobs/import_steps.h"

namespace abic::io {
namespace {

using Field = std::optional<double> Benchmark::*;

// A column that is filled in every row, or nothing if it is filled in none.
std::optional<Vector> column_of(const std::vector<Benchmark>& benchmarks, Field field,
                                std::string_view name) {
  if (std::ranges::none_of(benchmarks,
                           [&](const Benchmark& row) { return (row.*field).has_value(); })) {
    return std::nullopt;
  }
  Vector values(benchmarks.size());
  for (Index i = 0; i < values.size(); ++i) {
    const std::optional<double>& value = benchmarks[i].*field;
    if (!value)
      throw InputError::at(benchmarks[i].place, "has no value for {}, though other rows have",
                           name);
    values[i] = *value;
  }
  return values;
}

// Sets the residual, and returns what makes the table's uncertainties relative.
Vector read_residual(const std::vector<Benchmark>& benchmarks, covariance::Responses& responses) {
  responses.residual = column_of(benchmarks, &Benchmark::residual, "residual");
  const auto measured = column_of(benchmarks, &Benchmark::measured, "measured");
  const auto calculated = column_of(benchmarks, &Benchmark::calculated, "calculated");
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
  return calculated->cwiseInverse();
}

// Ve or Vm in the table's units: from a matrix, or from a column and any correlations.
std::optional<Matrix> read_covariance(const JobValue& job, const std::string& kind,
                                      const std::optional<Vector>& sd, std::string_view column,
                                      Import& imported) {
  const std::vector<std::string>& names = imported.problem.responses.experiment_names;
  const auto covariance = job.find(kind + "_covariance"),
             correlation = job.find(kind + "_correlation");
  if (covariance && correlation) {
    throw correlation->error(fmt::format("cannot stand beside \"{}_covariance\"", kind));
  }
  if (covariance) {
    Matrix matrix =
        read_experiment_covariance(input_path(*covariance, imported), names, imported.notes);
    for (Index i = 0; sd && i < sd->size(); ++i) {
      const double implied = std::sqrt(matrix(i, i));
      if (std::abs(implied - (*sd)[i]) <= 0.05 * implied) continue;
      throw covariance->error(
          fmt::format("gives \"{}\" a standard deviation of {:g}, but its {} is {:g}; "
                      "both must be in the units of the measured value",
                      names[i], implied, column, (*sd)[i]));
    }
    return matrix;
  }
  if (correlation && !sd) {
    throw correlation->error(fmt::format("needs a column named {} in the table", column));
  }
  if (!sd) return std::nullopt;
  if (!correlation) return sd->cwiseAbs2().asDiagonal().toDenseMatrix();
  const Matrix matrix =
      read_experiment_correlation(input_path(*correlation, imported), names, imported.notes);
  return matrix.cwiseProduct(*sd * sd->transpose());
}

void read_responses(const JobValue& job, const std::vector<Benchmark>& benchmarks,
                    Import& imported) {
  covariance::Responses& responses = imported.problem.responses;
  const Vector scales = read_residual(benchmarks, responses);
  const auto relative = [&](const std::string& kind, Field field, std::string_view column) {
    auto matrix =
        read_covariance(job, kind, column_of(benchmarks, field, column), column, imported);
    if (matrix) matrix->array() *= (scales * scales.transpose()).array();
    if (matrix && !matrix->allFinite()) {
      throw job.at("experiments").error(fmt::format("has a {} that overflows", column));
    }
    return matrix;
  };
  auto experiment = relative("experiment", &Benchmark::measured_sd, "measured_sd");
  if (!experiment) {
    throw InputError::at(benchmarks.front().place,
                         "has no value in a column named measured_sd, and the job has no "
                         "experiment_covariance");
  }
  responses.experiment_covariance = std::move(*experiment);
  responses.method_covariance = relative("method", &Benchmark::calculated_sd, "calculated_sd");
  if (!responses.residual) {
    imported.notes.push_back(
        fmt::format("{}: has no column named measured or residual, so the problem "
                    "serves study but not adjust",
                    job.at("experiments").path().string()));
  }
}

void read_named_matrices(const JobValue& table, Import& imported) {
  covariance::Responses& responses = imported.problem.responses;
  for (const auto& [name, file] : table.entries()) {
    const std::string lower = lower_case(name);
    if (lower == "vm" || lower == "ve" || lower == "i") {
      throw file.error("is a name that jobs give to another matrix");
    }
    if (name.empty() || name == "." ||
        name.find_first_of(std::string("/\0", 2)) != std::string::npos) {
      throw file.error("cannot name a matrix, which needs a name without a slash");
    }
    responses.matrices[name] = read_experiment_covariance(
        input_path(file, imported), responses.experiment_names, imported.notes);
  }
}

}  // namespace

std::filesystem::path input_path(const JobValue& value, Import& imported) {
  return imported.inputs.emplace_back(value.path());
}

Import import_problem(const JobValue& job) {
  std::vector<std::string_view> keys = {"experiments",           "experiment_correlation",
                                        "experiment_covariance", "method_correlation",
                                        "method_covariance",     "matrices"};
  const bool is_plain =
      !job.find("covariances") && (job.find("prior_covariance") || job.find("sensitivity"));
  if (is_plain) {
    keys.insert(keys.end(), {"sensitivity", "target_sensitivity", "prior_covariance"});
  } else {
    keys.insert(keys.end(), {"targets", "covariances", "aliases"});
  }
  job.allow_keys(keys);

  Import imported;
  std::vector<Benchmark> benchmarks =
      read_benchmarks(input_path(job.at("experiments"), imported), imported.notes);
  for (const Benchmark& benchmark : benchmarks) {
    covariance::Responses& responses = imported.problem.responses;
    responses.experiment_names.push_back(benchmark.name);
    if (!benchmark.group.empty()) responses.experiment_groups.push_back(benchmark.group);
  }
  is_plain ? import_plain_matrices(job, imported) : import_nuclear_files(job, benchmarks, imported);
  read_responses(job, benchmarks, imported);
  if (const auto table = job.find("matrices")) read_named_matrices(*table, imported);
  return imported;
}

}  // namespace abic::io
