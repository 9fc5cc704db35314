// What the sources of the HDF5 wrapper share.
#pragma once

#include <hdf5.h>

#include <string>
#include <vector>

#include "abic/io/base/hdf5.h"

namespace abic::io {

// The innermost cause of HDF5's last failure.
std::string hdf5_failure();

// Throws InputError with the cause alone.
Hdf5Handle open_to_read(const std::filesystem::path& path);

// A file whose writes have failed cannot be closed, and HDF5 then crashes when the process ends. So
// a new file gets a driver that hides the failures from HDF5, and keeps them for lost_write().
void hide_write_failures(hid_t access);
// The errno of this thread's first failed write since that call, or 0.
int lost_write();

// h5py's own compression, which HDF5 lacks.
inline constexpr H5Z_filter_t LZF_FILTER = 32000;
// Lets HDF5 read lzf, unless it can already.
void provide_lzf_filter();

// Whether a matrix may leave out whole chunks or blocks that are zero.
enum class Sparse { refused, allowed };
// Provides the dataset's filters, and throws InputError if it has entries that no file stores.
void prepare_to_read(hid_t dataset, Sparse sparse);

inline Hdf5Handle utf8_type() {
  Hdf5Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

inline Hdf5Handle space_of(const Shape& shape) {
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  return Hdf5Handle(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
}

// Reads `count` strings of fixed or variable length; `read(buffer)` does so in the stored type.
template <class Read>
std::vector<std::string> read_text(const Hdf5Handle& type, std::size_t count, Read read) {
  std::vector<std::string> texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    read(pointers.data());
    for (char* pointer : pointers) {
      texts.emplace_back(pointer == nullptr ? "" : pointer);
      H5free_memory(pointer);
    }
    return texts;
  }
  const std::size_t length = H5Tget_size(type);
  std::string padded(count * length, '\0');
  read(padded.data());
  for (std::size_t i = 0; i < count; ++i) {
    std::string& text = texts.emplace_back(padded.substr(i * length, length).c_str());
    if (H5Tget_strpad(type) == H5T_STR_SPACEPAD) text.erase(text.find_last_not_of(' ') + 1);
  }
  return texts;
}

}  // namespace abic::io
