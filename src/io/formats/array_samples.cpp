// Samples that a job holds itself, as Python's arrays or TOML's lists.
#include <fmt/format.h>

#include <algorithm>

#include "abic/core/text.h"
#include "abic/io/base/job_value.h"
#include "abic/io/formats/samples.h"

namespace abic::io {
namespace {

// Where `may_be_scalars`, as in a gvar dataset, one axis holds the samples of a single point.
StoredSamples samples_in_array(const JobValue& value, const std::string& name,
                               bool may_be_scalars) {
  const Shape shape = value.array()->shape;
  const bool is_scalars = may_be_scalars && shape.size() == 1;
  if (shape.size() != 2 && !is_scalars) {
    throw value.error(
        fmt::format("must be a file's name, or have one sample to a row and one point to a column, "
                    "but its shape is {}",
                    shape_text(shape)));
  }
  NumberTable table = number_table_of(value);
  if (is_scalars) {
    table.values.transposeInPlace();
    table.imaginary.transposeInPlace();
  }
  return {name, source_of(value), std::move(table)};
}

// As a data frame that was read from a table of samples.
bool is_column_at_x(const std::pair<std::string, JobValue>& entry) {
  return parse_number(entry.first) && entry.second.array()->shape.size() == 1;
}

}  // namespace

std::vector<StoredSamples> samples_in_arrays(const JobValue& value, const std::string& name) {
  std::vector<StoredSamples> all;
  if (!value.is_table()) {
    all.push_back(samples_in_array(value, name, false));
    return all;
  }
  const JobValue::Table entries = value.entries();
  if (entries.size() > 1 && std::ranges::all_of(entries, is_column_at_x)) {
    Vector x(entries.size());
    for (Index i = 0; i < x.size(); ++i) x[i] = parse_number(entries[i].first).value_or(0);
    all.push_back({name, source_of(value), number_table_of(value), std::move(x)});
    return all;
  }
  for (const auto& [tag, array] : entries) all.push_back(samples_in_array(array, tag, true));
  return all;
}

}  // namespace abic::io
