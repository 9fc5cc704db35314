// An HDF5 dataset with one sample to a row.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tuple>

#include "abic/io/base/hdf5.h"
#include "abic/io/formats/samples.h"

namespace abic::io {

StoredSamples read_hdf5_samples(const std::filesystem::path& path,
                                const std::optional<std::string>& dataset, bool is_complex) {
  const Hdf5File file = Hdf5File::open(path);
  const std::vector<std::string> members = file.members();
  if (!dataset && members.size() != 1) {
    throw InputError::at(path.string(),
                         "say which dataset holds the samples, as in data = {{ file = \"{}\", "
                         "dataset = \"...\" }}; its members are {}",
                         path.filename().string(), fmt::join(members, ", "));
  }
  const std::string name = dataset ? *dataset : members.front();
  const Hdf5Dataset stored = file.dataset(name);
  const Shape shape = stored.shape();
  const bool has_pairs = shape.size() == 3 && shape[2] == 2;
  if ((shape.size() != 2 && !(has_pairs && is_complex)) || shape[1] == 0) {
    throw InputError::at(
        stored.place(),
        "has the shape {}, but must have one sample to a row and one point to a column{}",
        shape_text(shape), has_pairs ? "; if it is complex, choose its \"part\"" : "");
  }
  average::require_few_points(stored.place(), shape[1]);
  stored.require_all_written();

  NumberTable table = {stored.place()};
  if (has_pairs) {
    const Vector pairs = stored.read_vector();
    const Eigen::InnerStride<2> every_other;
    table.values = Matrix::Map(pairs.data(), shape[0], shape[1], every_other);
    table.imaginary = Matrix::Map(pairs.data() + 1, shape[0], shape[1], every_other);
  } else if (stored.holds_complex()) {
    std::tie(table.values, table.imaginary) = stored.read_complex_matrix();
  } else {
    table.values = stored.read_matrix();
  }
  return {name, stored.place(), std::move(table)};
}

}  // namespace abic::io
