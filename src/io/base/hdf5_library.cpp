// All that touches HDF5's global state. A host program, such as Python with h5py, may share the
// library with us, and must find it as it left it.
extern "C" {
#include <lzf.h>
}

#include <fmt/format.h>

#include <cerrno>
#include <limits>

#include "abic/core/error.h"
#include "io/base/hdf5_types.h"

namespace abic::io {
namespace {

// Each thread has its own error handler.
struct SavedHandler {
  int silencers = 0;
  H5E_auto2_t function = nullptr;
  void* data = nullptr;
};
thread_local SavedHandler saved_handler;

// The filter's third value is the size of a chunk. It is absent or too small for strings.
std::size_t expand_lzf(unsigned /*flags*/, std::size_t value_count, const unsigned* values,
                       std::size_t bytes, std::size_t* room, void** buffer) {
  std::size_t guess = std::max<std::size_t>(value_count >= 3 ? values[2] : 0, bytes + 1);
  for (; guess <= std::numeric_limits<unsigned>::max(); guess *= 2) {
    void* expanded = H5allocate_memory(guess, false);
    if (expanded == nullptr) break;
    const unsigned size = lzf_decompress(*buffer, static_cast<unsigned>(bytes), expanded,
                                         static_cast<unsigned>(guess));
    if (size > 0) {
      H5free_memory(std::exchange(*buffer, expanded));
      *room = guess;
      return size;
    }
    const bool needs_room = errno == E2BIG;
    H5free_memory(expanded);
    if (!needs_room) break;
  }
  return 0;
}

H5FD_class_t plain_driver;
thread_local int first_write_failure = 0;

herr_t as_success(herr_t status) {
  if (status >= 0) return status;
  if (first_write_failure == 0) first_write_failure = errno == 0 ? EIO : errno;
  return 0;
}

// HDF5's usual driver, but for its two calls that can meet a full disk.
hid_t register_hiding_driver() {
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_sec2(access);
  // Only an open file shows its driver's functions.
  H5FD_t* file = H5FDopen("/dev/null", H5F_ACC_RDONLY, access, HADDR_UNDEF);
  if (file == nullptr) throw RunError("HDF5 cannot start: {}", hdf5_failure());
  plain_driver = *file->cls;
  H5FDclose(file);
  H5FD_class_t hiding = plain_driver;
  hiding.terminate = nullptr;
  hiding.write = [](auto... arguments) { return as_success(plain_driver.write(arguments...)); };
  hiding.truncate = [](auto... arguments) {
    return as_success(plain_driver.truncate(arguments...));
  };
  return H5FDregister(&hiding);
}

}  // namespace

void hide_write_failures(hid_t access) {
  static const hid_t driver = register_hiding_driver();
  H5Pset_driver(access, driver, nullptr);
  first_write_failure = 0;
}

int lost_write() {
  return first_write_failure;
}

Hdf5Silencer::Hdf5Silencer() {
  if (saved_handler.silencers++ > 0) return;
  H5Eget_auto2(H5E_DEFAULT, &saved_handler.function, &saved_handler.data);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Hdf5Silencer::~Hdf5Silencer() {
  if (--saved_handler.silencers > 0) return;
  H5Eset_auto2(H5E_DEFAULT, saved_handler.function, saved_handler.data);
}

void provide_lzf_filter() {
  // h5py's filter also compresses. If h5py is loaded after us, it replaces ours.
  if (H5Zfilter_avail(LZF_FILTER) > 0) return;
  const H5Z_class2_t lzf = {H5Z_CLASS_T_VERS, LZF_FILTER, 0,         1, "lzf",
                            nullptr,          nullptr,    expand_lzf};
  H5Zregister(&lzf);
}

void skip_hdf5_cleanup_at_exit() {
  H5dont_atexit();
}

std::string hdf5_version() {
  unsigned major = 0, minor = 0, release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format("{}.{}.{}", major, minor, release);
}

}  // namespace abic::io
