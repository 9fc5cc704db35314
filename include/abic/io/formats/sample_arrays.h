// Samples in arrays of any number of axes: HDF5 datasets, NumPy's and pyerrors' files, and a job's
// own arrays. A Slice makes series of them.
#pragma once

#include <functional>

#include "abic/io/base/shape.h"
#include "abic/io/formats/samples.h"

namespace abic::io {

// Along each axis, `count` entries from `start`, `step` apart.
struct Slab {
  Shape start, count, step;
};

// An array whose numbers are read only when they are needed.
struct SampleArray {
  std::string name;
  // The file with its dataset, or the array, to begin a message.
  std::string place;
  Shape shape;
  bool is_complex = false;
  // Fills `values` with one part of a slab's entries, in row-major order.
  std::function<void(const Slab& slab, ComplexPart part, double* values)> read = {};
  // These three are as in Series, where the file gives them. The samples are then the first axis.
  std::vector<Index> replicas = {};
  std::vector<Index> configurations = {};
  std::string ensemble = {};
};

// The datasets that `choose` picks. It may call its argument for a list of all.
using ListNames = std::function<std::vector<std::string>()>;
std::vector<SampleArray> hdf5_arrays(
    const std::filesystem::path& path,
    const std::function<std::vector<std::string>(const ListNames& all)>& choose);

bool is_npy(std::string_view bytes);
SampleArray npy_array(std::string bytes, const std::string& name, const std::string& place);

bool is_pyerrors_json(std::string_view text);
// One array for each structure of the file. A lone one has this `name`.
std::vector<SampleArray> pyerrors_arrays(const std::string& text, const std::string& name,
                                         const std::string& place);

// One array, or a table of them by name.
std::vector<SampleArray> job_arrays(const JobValue& value);

// What to take along each axis of an array, written as in NumPy. Beside indices and ranges there
// are `x`, for the axis of the points, and `*`, for a series at each index.
class Slice {
 public:
  // Takes all of each axis.
  Slice() = default;
  // From text such as ":, 0, 3:20", or a list of its entries.
  explicit Slice(const JobValue& value);

  // A slice for each index of the axes with `*`, and what it adds to the name, as in "_0_1".
  std::vector<std::pair<std::string, Slice>> expanded(const SampleArray& array) const;
  // Of the axes that remain, the first has the samples, unless it is marked `x`. Where
  // `may_hold_pairs`, a third of two may hold the real and the imaginary parts.
  StoredSamples samples_in(const SampleArray& array, bool may_hold_pairs) const;
  // The samples of the array that it leaves out.
  Index samples_left_out(const SampleArray& array) const;

 private:
  struct Entry {
    enum Kind { range, points, index, each };
    Kind kind = range;
    // A negative position counts from the end.
    std::optional<Index> from = {};
    std::optional<Index> to = {};
    Index step = 1;
  };

  static std::optional<Entry> parse(std::string_view text);
  // Also gives the axes that remain, with that of the samples first.
  std::pair<Slab, std::vector<std::size_t>> slab_in(const SampleArray& array) const;

  std::vector<Entry> entries_;
};

// For the `read` of an array in memory: `at` gives the entry at an offset, to which a step along
// each axis adds its stride.
template <class At>
void gather(const Slab& slab, const Shape& strides, const At& at, double* values) {
  const std::size_t last = strides.size() - 1;
  Shape position(last);
  for (const double* end = values + size_of(slab.count); values != end;) {
    Index offset = slab.start[last] * strides[last];
    for (std::size_t axis = 0; axis < last; ++axis) {
      offset += (slab.start[axis] + position[axis] * slab.step[axis]) * strides[axis];
    }
    const Index stride = slab.step[last] * strides[last];
    for (Index i = 0; i < slab.count[last]; ++i) *values++ = at(offset + i * stride);
    for (std::size_t axis = last; axis-- > 0 && ++position[axis] == slab.count[axis];) {
      position[axis] = 0;
    }
  }
}

Shape row_major_strides(const Shape& shape);

}  // namespace abic::io
