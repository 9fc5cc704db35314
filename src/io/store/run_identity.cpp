#include "abic/io/store/run_identity.h"

#include <fmt/format.h>

#include "abic/io/base/document_forms.h"

namespace abic::io {
namespace {

// The relative difference that counts as rounding.
constexpr double ROUNDING = 1e-11;

bool has_vector(const Hdf5Group& stored, const std::string& link, const Vector& vector) {
  if (!stored.has(link) || stored.dataset(link).shape() != Shape{vector.size()}) return false;
  const Vector difference = stored.dataset(link).read_vector() - vector;
  return (difference.array().abs() <= ROUNDING * vector.array().abs()).all();
}

}  // namespace

void write_identity(const Hdf5Group& group, const RunIdentity& identity) {
  const View values(identity.values);
  for (const std::string& name : values.keys()) {
    group.set_guarded_attribute(name, json_text(values[name]));
  }
  for (const auto& [name, matrix] : identity.covariances) group.write(link_name(name), matrix);
  for (const auto& [name, vector] : identity.vectors) {
    group.write(link_name(name), {vector.size()}, vector.data());
  }
}

bool has_covariance(const Hdf5Group& stored, const std::string& link, const Matrix& covariance) {
  const Shape shape = {covariance.rows(), covariance.cols()};
  if (!stored.has(link) || stored.dataset(link).shape() != shape) return false;
  const Vector deviation = covariance.diagonal().cwiseAbs().cwiseSqrt();
  const Matrix tolerance = ROUNDING * deviation * deviation.transpose();
  const Matrix difference = stored.dataset(link).read_matrix() - covariance;
  return (difference.array().abs() <= tolerance.array()).all();
}

std::optional<std::string> first_difference(const Hdf5Group& stored, const RunIdentity& identity) {
  const View values(identity.values);
  for (const std::string& name : values.keys()) {
    if (!json_equals(stored.text_attribute(name).value_or(""), values[name])) return name;
  }
  for (const std::string& name : stored.attribute_names()) {
    if (!values.has(name)) return name;
  }
  for (const auto& [name, matrix] : identity.covariances) {
    if (!has_covariance(stored, link_name(name), matrix)) return name;
  }
  for (const auto& [name, vector] : identity.vectors) {
    if (!has_vector(stored, link_name(name), vector)) return name;
  }
  return std::nullopt;
}

std::string describe_difference(const std::string& name) {
  static const std::map<std::string, std::string> WORDS = {
      {"projection", "problem"},
      {"experiment_covariance", "problem: its Ve differs"},
      {"method_covariance", "problem: its Vm differs"},
      {"groups", "problem: its groups differ"},
      {"kinds", "problem: its kinds of response differ"},
      {"residual", "problem: its residual differs"},
      {"job", "job"},
      {"seed", "seed"},
      {"sampling", "kind of sampling"},
      {"optimizer", "optimizer"}};
  if (WORDS.contains(name)) return WORDS.at(name);
  if (name == "model_extensions" || name.starts_with(PRIOR_PART_PREFIX)) {
    return "job: a model's plus, prior_factors or group_correlation differs";
  }
  if (name == "model_details") {
    return "job: a model's constants, definitions, kinds of prior or cuts differ";
  }
  if (name == "data" || name.starts_with(DATA_PREFIX)) return "job: its data differ";
  if (name == "exclude" || name == "filter") {
    return fmt::format(
        "job: its \"{}\" in [adjust] differs (release 1.0 ran a study without that table, so take "
        "it out of the job to go on with such a run)",
        name);
  }
  if (name.starts_with(MATRIX_PREFIX)) {
    return fmt::format("problem: its matrix {} differs", name.substr(MATRIX_PREFIX.size()));
  }
  return fmt::format("job: its {} {}", name, name.ends_with('s') ? "differ" : "differs");
}

}  // namespace abic::io
