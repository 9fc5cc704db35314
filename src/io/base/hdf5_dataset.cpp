#include <array>

#include "abic/core/block_diagonal.h"
#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "io/base/hdf5_types.h"

namespace abic::io {
namespace {

Hdf5Handle select(hid_t dataset, const Shape& start, const Shape& count, const Shape& step = {}) {
  Hdf5Handle space(H5Dget_space(dataset));
  const std::vector<hsize_t> from(start.begin(), start.end()), size(count.begin(), count.end());
  std::vector<hsize_t> stride(step.begin(), step.end());
  stride.resize(size.size(), 1);
  if (!size.empty()) {
    H5Sselect_hyperslab(space, H5S_SELECT_SET, from.data(), stride.data(), size.data(), nullptr);
  }
  return space;
}

// The start and the count of whole entries of the first axis.
std::pair<Shape, Shape> rows_of(Shape shape, Index first, Index rows) {
  Shape start(shape.size());
  start.at(0) = first;
  shape.at(0) = rows;
  return {start, shape};
}

// The name of the member of a pair of floats that begins with `initial`, as do "r", "re" and
// "Real".
std::optional<std::string> member_named(hid_t type, char initial) {
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return std::nullopt;
  for (const unsigned member : {0U, 1U}) {
    char* stored = H5Tget_member_name(type, member);
    const std::string name = stored;
    H5free_memory(stored);
    const bool is_float = H5Tget_member_class(type, member) == H5T_FLOAT;
    if (is_float && lower_case(name).starts_with(initial)) return name;
  }
  return std::nullopt;
}

// The bytes of a chunk as its filters leave them, or none if it is not stored so.
std::string packed_chunk(hid_t dataset, Index row, Index column) {
  const std::array<hsize_t, 2> corner = {static_cast<hsize_t>(row), static_cast<hsize_t>(column)};
  hsize_t size = 0;
  // A chunk of zeros packs far better than this.
  constexpr hsize_t LARGEST = 1 << 20;
  if (H5Dget_chunk_storage_size(dataset, corner.data(), &size) < 0 || size == 0 || size > LARGEST) {
    return {};
  }
  std::string bytes(size, '\0');
  std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = bytes.size();
  const herr_t status =
      H5Dread_chunk2(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, bytes.data(), &room);
#else
  const herr_t status =
      H5Dread_chunk(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, bytes.data());
#endif
  return status >= 0 && skipped_filters == 0 ? bytes : std::string();
}

}  // namespace

Shape Hdf5Dataset::shape() const {
  const Hdf5Handle space(reading(H5Dget_space(handle_)));
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> sizes(reading(H5Sget_simple_extent_ndims(space)));
  H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  return {sizes.begin(), sizes.end()};
}

bool Hdf5Dataset::holds_text() const {
  return H5Tget_class(Hdf5Handle(H5Dget_type(handle_))) == H5T_STRING;
}

bool Hdf5Dataset::holds_integers() const {
  return H5Tget_class(Hdf5Handle(H5Dget_type(handle_))) == H5T_INTEGER;
}

bool Hdf5Dataset::holds_complex() const {
  const Hdf5Handle type(H5Dget_type(handle_));
  return member_named(type, 'r') && member_named(type, 'i');
}

void Hdf5Dataset::require_all_written() const {
  checked_size();
  with_place(place(), [&] { prepare_to_read(handle_, Sparse::refused); });
  is_prepared_ = true;
}

void Hdf5Dataset::prepare_once() const {
  if (is_prepared_) return;
  with_place(place(), [&] { prepare_to_read(handle_, Sparse::allowed); });
  is_prepared_ = true;
}

Index Hdf5Dataset::checked_size() const {
  double size = 1;
  for (const Index length : shape()) size *= static_cast<double>(static_cast<hsize_t>(length));
  const std::size_t entry_bytes = H5Tget_size(Hdf5Handle(H5Dget_type(handle_)));
  // A string costs its length and a std::string.
  const double cost = holds_text() ? static_cast<double>(entry_bytes) / 4 + 8 : 1;
  if (size * cost > limits::MATRIX_ENTRIES) {
    throw InputError::at(place(), "is {}, above the limit of {:.0f} entries", shape_text(shape()),
                         limits::MATRIX_ENTRIES / cost);
  }
  return static_cast<Index>(size);
}

void Hdf5Dataset::read_slab(const Shape& start, const Shape& count, double* values) const {
  const H5T_class_t kind = H5Tget_class(Hdf5Handle(H5Dget_type(handle_)));
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) {
    throw InputError::at(place(), "must hold real numbers");
  }
  if (std::find(count.begin(), count.end(), 0) != count.end()) return;
  prepare_once();
  const Hdf5Handle memory = space_of(count), stored = select(handle_, start, count);
  reading(H5Dread(handle_, H5T_NATIVE_DOUBLE, memory, stored, H5P_DEFAULT, values));
}

void Hdf5Dataset::read_strided(const Shape& start, const Shape& count, const Shape& step,
                               bool imaginary, double* values) const {
  const Hdf5Handle stored_type(H5Dget_type(handle_));
  Hdf5Handle type(H5Tcopy(H5T_NATIVE_DOUBLE));
  if (holds_complex()) {
    type = Hdf5Handle(H5Tcreate(H5T_COMPOUND, sizeof(double)));
    const std::string member = member_named(stored_type, imaginary ? 'i' : 'r').value();
    H5Tinsert(type, member.c_str(), 0, H5T_NATIVE_DOUBLE);
  } else if (H5Tget_class(stored_type) != H5T_FLOAT && !holds_integers()) {
    throw InputError::at(place(), "must hold numbers");
  }
  prepare_once();
  const Hdf5Handle memory = space_of(count), stored = select(handle_, start, count, step);
  reading(H5Dread(handle_, type, memory, stored, H5P_DEFAULT, values));
}

// Unpacking the zeros of a large sparse matrix would take most of the time. But its chunks of zeros
// are all alike, so only the first is unpacked.
std::vector<Tile> Hdf5Dataset::read_nonzero_tiles() const {
  const Shape whole = shape();
  const Hdf5Handle creation(H5Dget_create_plist(handle_));
  std::array<hsize_t, 2> chunk = {};
  if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_nfilters(creation) == 0) {
    return nonzero_tiles(whole[0], whole[1], std::bind_front(&Hdf5Dataset::read_block, this));
  }
  H5Pget_chunk(creation, chunk.size(), chunk.data());
  const auto height = static_cast<Index>(chunk[0]), width = static_cast<Index>(chunk[1]);
  std::string packed_zeros;
  const auto read = [&](Index row, Index column, Index rows, Index columns) {
    const std::string packed = packed_chunk(handle_, row, column);
    if (!packed.empty() && packed == packed_zeros) return Matrix();
    Matrix values = read_block(row, column, rows, columns);
    if (values.size() == height * width && values.lpNorm<1>() == 0) packed_zeros = packed;
    return values;
  };
  return nonzero_tiles(whole[0], whole[1], read, height, width);
}

Vector Hdf5Dataset::read_vector() const {
  Vector values(checked_size());
  const Shape count = shape();
  read_slab(Shape(count.size()), count, values.data());
  return values;
}

std::vector<std::int64_t> Hdf5Dataset::read_integers() const {
  std::vector<std::int64_t> values(checked_size());
  if (values.empty()) return values;
  prepare_once();
  reading(H5Dread(handle_, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  return values;
}

Matrix Hdf5Dataset::read_matrix() const {
  const Shape count = shape();
  if (count.size() > 2) throw InputError::at(place(), "is {}, not a matrix", shape_text(count));
  checked_size();
  Matrix values(count.size() == 2 ? count.front() : 1, count.empty() ? 1 : count.back());
  read_slab(Shape(count.size()), count, values.data());
  return values;
}

Matrix Hdf5Dataset::read_block(Index row, Index column, Index rows, Index columns) const {
  Matrix values(rows, columns);
  read_slab({row, column}, {rows, columns}, values.data());
  return values;
}

std::vector<std::string> Hdf5Dataset::read_strings() const {
  if (!holds_text()) {
    std::vector<std::string> texts;
    for (const double number : read_vector()) texts.push_back(fmt::format("{}", number));
    return texts;
  }
  const Hdf5Handle type(H5Dget_type(handle_));
  const Index size = checked_size();
  prepare_once();
  return read_text(type, size, [&](void* texts) {
    reading(H5Dread(handle_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, texts));
  });
}

void Hdf5Dataset::read_rows(Index first, Index rows, double* values) const {
  const auto [start, count] = rows_of(shape(), first, rows);
  read_slab(start, count, values);
}

void Hdf5Dataset::write_rows(Index first, Index rows, const double* values) const {
  const auto [start, count] = rows_of(shape(), first, rows);
  if (std::find(count.begin(), count.end(), 0) != count.end()) return;
  const Hdf5Handle memory = space_of(count), stored = select(handle_, start, count);
  writing(H5Dwrite(handle_, H5T_NATIVE_DOUBLE, memory, stored, H5P_DEFAULT, values));
}

void Hdf5Dataset::write_rows(Index first, Index rows, const std::string* texts) const {
  const auto [start, count] = rows_of(shape(), first, rows);
  std::vector<const char*> pointers(size_of(count));
  for (std::size_t i = 0; i < pointers.size(); ++i) pointers[i] = texts[i].c_str();
  const Hdf5Handle memory = space_of(count), stored = select(handle_, start, count);
  writing(H5Dwrite(handle_, utf8_type(), memory, stored, H5P_DEFAULT, pointers.data()));
}

}  // namespace abic::io
