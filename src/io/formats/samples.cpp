#include "abic/io/formats/samples.h"

#include "io/formats/first_row.h"

namespace abic::io {

average::Series series_of(StoredSamples stored, std::optional<ComplexPart> part) {
  NumberTable& table = stored.table;
  const bool is_complex = table.imaginary.size() > 0;
  if (is_complex && !part) {
    throw InputError::at(stored.place,
                         "holds complex numbers; choose with part = \"real\" or \"imaginary\"");
  }
  // As when a table of samples was loaded whole, and became an array or a dataset.
  if (table.values.rows() > 2 && first_row_is_evenly_spaced(table.values) &&
      !first_row_lies_among_samples(table.values)) {
    throw InputError::at(stored.place,
                         "the first sample looks like a row of x values; leave it out, and give "
                         "those as \"x\"");
  }
  if (part == ComplexPart::imaginary) {
    if (!is_complex) throw InputError::at(stored.place, "is real, and has no imaginary part");
    table.values = std::move(table.imaginary);
  }
  const Index points = table.values.cols();
  if (stored.x.size() == 0) stored.x.setLinSpaced(points, 0, static_cast<double>(points - 1));
  if (stored.x.size() != points) {
    throw InputError::at(stored.place, "has {} points, one to a column, but \"x\" has {} values",
                         points, stored.x.size());
  }
  Gaps gaps = table.gaps_by_column();
  return {std::move(stored.name),           std::move(stored.place),   std::move(stored.x),
          std::move(table.values),          std::move(gaps),           std::move(stored.replicas),
          std::move(stored.configurations), std::move(stored.ensemble)};
}

}  // namespace abic::io
