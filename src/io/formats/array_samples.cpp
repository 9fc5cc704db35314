// Samples that a job holds itself, as Python's arrays or TOML's lists.
#include <fmt/format.h>

#include <algorithm>

#include "abic/core/text.h"
#include "abic/io/base/job_value.h"
#include "abic/io/formats/sample_arrays.h"

namespace abic::io {
namespace {

// Where `may_be_scalars`, as in a gvar dataset, one axis holds the samples of a single point.
SampleArray job_array(const JobValue& value, const std::string& name, bool may_be_scalars) {
  const std::shared_ptr<const NumberArray> array = value.array();
  Shape shape = array->shape;
  if (may_be_scalars && shape.size() == 1) shape.push_back(1);
  if (shape.size() < 2 || array->values.empty()) {
    throw value.error(
        fmt::format("must be a file's name, or have one sample to a row and one point to a column, "
                    "but its shape is {}",
                    shape_text(array->shape)));
  }
  const auto read = [array, shape](const Slab& slab, ComplexPart part, double* values) {
    const std::vector<double>& all = part == ComplexPart::real ? array->values : array->imaginary;
    gather(
        slab, row_major_strides(shape), [&](Index offset) { return all[offset]; }, values);
  };
  return {name, source_of(value), shape, !array->imaginary.empty(), read};
}

bool is_column_at_x(const std::pair<std::string, JobValue>& entry) {
  return parse_number(entry.first) && entry.second.array()->shape.size() == 1;
}

}  // namespace

bool is_table_of_samples(const JobValue& value) {
  if (!value.is_table()) return false;
  const JobValue::Table entries = value.entries();
  return entries.size() > 1 && std::ranges::all_of(entries, is_column_at_x);
}

StoredSamples samples_in_columns(const JobValue& table) {
  const JobValue::Table entries = table.entries();
  Vector x(entries.size());
  for (Index i = 0; i < x.size(); ++i) x[i] = parse_number(entries[i].first).value_or(0);
  return {"samples", source_of(table), number_table_of(table), std::move(x)};
}

std::vector<SampleArray> job_arrays(const JobValue& value) {
  if (!value.is_table()) return {job_array(value, "samples", false)};
  std::vector<SampleArray> all;
  for (const auto& [tag, array] : value.entries()) all.push_back(job_array(array, tag, true));
  return all;
}

}  // namespace abic::io
