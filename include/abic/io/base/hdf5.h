// A thin owner of HDF5 handles. Reading throws InputError and writing RunError, each naming the
// file and the object.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "abic/core/matrix.h"
#include "abic/io/base/shape.h"

namespace abic {
struct Tile;
}

namespace abic::io {

// A free text as the name of one link: '%', '/', NUL and a lone '.' are percent-encoded, and the
// empty text is "%".
std::string link_name(const std::string& text);
std::string text_of_link(const std::string& name);

class Hdf5Handle {
 public:
  explicit Hdf5Handle(std::int64_t id = -1) : id_(id) {}
  Hdf5Handle(const Hdf5Handle& other);
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(other.release()) {}
  Hdf5Handle& operator=(Hdf5Handle other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Handle();

  operator std::int64_t() const { return id_; }
  std::int64_t release() { return std::exchange(id_, -1); }

 private:
  std::int64_t id_;
};

// While any of these lives, HDF5 prints no errors in this thread. The last restores the handler.
class Hdf5Silencer {
 public:
  Hdf5Silencer();
  Hdf5Silencer(const Hdf5Silencer& /*other*/) : Hdf5Silencer() {}
  Hdf5Silencer& operator=(const Hdf5Silencer&) = default;
  ~Hdf5Silencer();
};

class Hdf5Object {
 public:
  Hdf5Object(Hdf5Handle handle, std::string file, std::string path);

  // As in "problem.h5: /sensitivity", to begin a message.
  std::string place() const;

  std::optional<std::string> text_attribute(const std::string& name) const;
  std::optional<std::int64_t> integer_attribute(const std::string& name) const;
  std::vector<std::string> attribute_names() const;
  // These two are empty if there is none.
  std::vector<std::int64_t> list_attribute(const std::string& name) const;
  Vector numbers_attribute(const std::string& name) const;
  void set_attribute(const std::string& name, const std::vector<std::int64_t>& values) const;
  void set_attribute(const std::string& name, const std::string& value) const;
  void set_attribute(const std::string& name, std::int64_t value) const;
  // As a string of fixed length, which lies under HDF5's checksums. Other strings do not, and
  // reading a damaged one can crash the library; but h5py gives them as text, and these as bytes.
  void set_guarded_attribute(const std::string& name, const std::string& value) const;

 protected:
  // These return HDF5's answer, or throw if it is negative.
  std::int64_t reading(std::int64_t answer) const;
  std::int64_t writing(std::int64_t answer) const;
  template <class List>
  List read_list_attribute(const std::string& name, std::int64_t type) const;

  Hdf5Silencer silencer_;
  Hdf5Handle handle_;
  std::string file_;
  std::string path_;
};

// Numbers of any stored type are read as doubles. Sizes are checked against limits.h first.
// Entries that were never written are refused, except for the zeros that a sparse matrix omits.
class Hdf5Dataset : public Hdf5Object {
 public:
  using Hdf5Object::Hdf5Object;

  Shape shape() const;
  bool holds_text() const;
  bool holds_integers() const;
  // Whether an entry is a pair of a real and an imaginary part, as h5py stores complex numbers.
  bool holds_complex() const;
  // Refuses even a sparse matrix, for data in which an omitted zero would be a lost value.
  void require_all_written() const;

  // All entries, in row-major order.
  Vector read_vector() const;
  std::vector<std::int64_t> read_integers() const;
  // A list counts as one row.
  Matrix read_matrix() const;
  // `count` entries along each axis, `step` apart. Of complex numbers it takes one part.
  void read_strided(const Shape& start, const Shape& count, const Shape& step, bool imaginary,
                    double* values) const;
  Matrix read_block(Index row, Index column, Index rows, Index columns) const;
  // The parts of a matrix that are not zero.
  std::vector<Tile> read_nonzero_tiles() const;
  // Numbers are read as their text.
  std::vector<std::string> read_strings() const;

  // These take `rows` whole entries of the first axis.
  void read_rows(Index first, Index rows, double* values) const;
  void write_rows(Index first, Index rows, const double* values) const;
  void write_rows(Index first, Index rows, const std::string* texts) const;

 private:
  void read_slab(const Shape& start, const Shape& count, double* values) const;
  Index checked_size() const;
  void prepare_once() const;

  mutable bool is_prepared_ = false;
};

// Paths are relative to the group, and writing makes the groups that a path passes through.
class Hdf5Group : public Hdf5Object {
 public:
  using Hdf5Object::Hdf5Object;

  bool has(const std::string& path) const;
  bool has_group(const std::string& path) const;
  Hdf5Group group(const std::string& path) const;
  Hdf5Dataset dataset(const std::string& path) const;
  // In alphabetical order.
  std::vector<std::string> members() const;
  // In the order in which they were written, where the file keeps that.
  std::vector<std::string> members_as_written() const;
  // The paths of the datasets in it and in all groups below it, in alphabetical order.
  std::vector<std::string> datasets() const;

  Hdf5Group create_group(const std::string& path) const;
  // Of doubles, to be filled by write_rows.
  Hdf5Dataset create_dataset(const std::string& path, const Shape& shape) const;

  Hdf5Dataset write(const std::string& path, const Matrix& values) const;
  Hdf5Dataset write(const std::string& path, const Vector& values) const;
  Hdf5Dataset write(const std::string& path, const std::string& text) const;
  Hdf5Dataset write(const std::string& path, const std::vector<std::string>& texts) const;
  Hdf5Dataset write(const std::string& path, const std::vector<std::int64_t>& values) const;
  Hdf5Dataset write(const std::string& path, const Shape& shape, const double* values) const;
  Hdf5Dataset write(const std::string& path, const Shape& shape, const std::int64_t* values) const;
  Hdf5Dataset write(const std::string& path, const Shape& shape, const std::string* texts) const;
  // It asks for each text by its position in row-major order, and holds only a few at a time.
  Hdf5Dataset write(const std::string& path, const Shape& shape,
                    const std::function<std::string(Index)>& text_at) const;

 private:
  std::string path_of(const std::string& member) const;
  Hdf5Handle open(const std::string& path) const;
  std::vector<std::string> members(bool as_written) const;
  Hdf5Dataset create(const std::string& path, const Shape& shape, std::int64_t type,
                     const void* values) const;
};

class Hdf5File : public Hdf5Group {
 public:
  // Whether the file begins as an HDF5 file does.
  static bool is_hdf5(const std::filesystem::path& path);
  static Hdf5File open(const std::filesystem::path& path);
  // Messages call the file `name`. Commands write through OutputFile.
  static Hdf5File create(const std::filesystem::path& path, const std::string& name);

  // Writes what is pending, which can fail.
  void close();

 private:
  using Hdf5Group::Hdf5Group;
};

std::string hdf5_version();

// HDF5's clean-up at exit crashes after a failed write, and we close all that we open. Only a
// program that owns its process may call this, and it must do so before any other use of HDF5.
void skip_hdf5_cleanup_at_exit();

}  // namespace abic::io
