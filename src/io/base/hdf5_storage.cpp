// HDF5 gives a fill value, or whatever the memory held, for entries that no file stores, and
// reports no error. These checks find such entries before a dataset is read.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <climits>
#include <filesystem>

#include "abic/core/error.h"
#include "io/base/hdf5_types.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;

// Virtual datasets may have virtual sources. Beyond this depth they must be running in a circle.
constexpr int MOST_NESTED_SOURCES = 8;

// What an HDF5 function gives that takes a buffer and its size, and returns the text's length.
template <class Get>
std::string text_from(Get get) {
  std::string text(std::max<ssize_t>(get(nullptr, 0), 0), '\0');
  get(text.data(), text.size() + 1);
  return text;
}

std::vector<hsize_t> extent_of(hid_t space) {
  std::vector<hsize_t> sizes(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  return sizes;
}

// The first and the last selected position along each axis.
struct Bounds {
  std::vector<hsize_t> first, last;
};

Bounds bounds_of(hid_t selection) {
  Bounds bounds = {extent_of(selection), extent_of(selection)};
  H5Sget_select_bounds(selection, bounds.first.data(), bounds.last.data());
  return bounds;
}

bool is_unlimited(hid_t selection) {
  if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS) return false;
  return std::ranges::count(bounds_of(selection).last, H5S_UNLIMITED) > 0;
}

class StorageCheck {
 public:
  StorageCheck(hid_t dataset, Sparse sparse, int depth)
      : dataset_(dataset),
        creation_(H5Dget_create_plist(dataset)),
        access_(H5Dget_access_plist(dataset)),
        space_(H5Dget_space(dataset)),
        extent_(extent_of(space_)),
        sparse_(sparse),
        depth_(depth) {}

  void run() const {
    if (H5Sget_simple_extent_npoints(space_) <= 0) return;
    if (uses_lzf()) provide_lzf_filter();
    const H5D_layout_t layout = H5Pget_layout(creation_);
    if (layout == H5D_VIRTUAL) {
      check_mappings();
    } else if (H5Pget_external_count(creation_) > 0) {
      check_external_files();
    } else if (H5Dget_storage_size(dataset_) == 0) {
      if (fill_status() == H5D_FILL_VALUE_USER_DEFINED && may_omit_zeros()) return;
      throw InputError("was created, but its values were never written");
    } else if (layout == H5D_CHUNKED) {
      check_chunks();
    }
  }

 private:
  bool uses_lzf() const {
    for (int i = 0; i < H5Pget_nfilters(creation_); ++i) {
      const H5Z_filter_t filter =
          H5Pget_filter2(creation_, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
      if (filter == LZF_FILTER) return true;
    }
    return false;
  }

  H5D_fill_value_t fill_status() const {
    H5D_fill_value_t status = H5D_FILL_VALUE_ERROR;
    H5Pfill_value_defined(creation_, &status);
    return status;
  }

  // Any other fill value is likely to be a mark for "no data".
  bool may_omit_zeros() const {
    H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
    H5Pget_fill_time(creation_, &time);
    double fill = 1;
    H5Pget_fill_value(creation_, H5T_NATIVE_DOUBLE, &fill);
    return sparse_ == Sparse::allowed && extent_.size() == 2 && time != H5D_FILL_TIME_NEVER &&
           fill == 0;
  }

  void check_chunks() const {
    if (may_omit_zeros()) return;
    std::vector<hsize_t> chunk(extent_.size());
    H5Pget_chunk(creation_, static_cast<int>(chunk.size()), chunk.data());
    hsize_t all = 1, written = 0;
    for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
      all *= (extent_[axis] + chunk[axis] - 1) / chunk[axis];
    }
    if (H5Dget_num_chunks(dataset_, space_, &written) < 0) {
      throw InputError("cannot be read: {}", hdf5_failure());
    }
    if (written >= all) return;
    throw InputError("{} of its {} chunks were never written; write every entry", all - written,
                     all);
  }

  void check_external_files() const {
    const fs::path prefix = text_from(
        [&](char* text, std::size_t size) { return H5Pget_efile_prefix(access_, text, size); });
    hsize_t left =
        H5Sget_simple_extent_npoints(space_) * H5Tget_size(Hdf5Handle(H5Dget_type(dataset_)));
    for (int i = 0; i < H5Pget_external_count(creation_) && left > 0; ++i) {
      std::string name(PATH_MAX, '\0');
      off_t offset = 0;
      hsize_t room = 0;
      H5Pget_external(creation_, i, name.size() - 1, name.data(), &offset, &room);
      const fs::path path = prefix / name.c_str();
      const hsize_t bytes = std::min(left, room);
      left -= bytes;
      std::error_code failure;
      const std::uintmax_t size = fs::file_size(path, failure);
      if (failure) {
        throw InputError("keeps its values in the external file {}, which cannot be read: {}",
                         fs::absolute(path).string(), failure.message());
      }
      if (size >= offset + bytes) continue;
      throw InputError("keeps its values in the external file {}, which has {} bytes of {}",
                       path.string(), size, offset + bytes);
    }
  }

  // The first of the places in which HDF5 looks for a source file, in its order, that has one.
  fs::path find_source_file(fs::path name) const {
    const fs::path own =
        text_from([&](char* text, std::size_t size) { return H5Fget_name(dataset_, text, size); });
    if (name == ".") return own;
    std::error_code ignored;
    if (name.is_absolute() && fs::exists(name, ignored)) return name;
    const fs::path relative = name.is_absolute() ? name.filename() : name;

    const std::string prefixes = text_from(
        [&](char* text, std::size_t size) { return H5Pget_virtual_prefix(access_, text, size); });
    std::vector<std::string> folders;
    if (!prefixes.empty()) boost::split(folders, prefixes, boost::is_any_of(":"));
    folders.insert(folders.end(),
                   {own.parent_path(), "", fs::canonical(own, ignored).parent_path()});
    for (const std::string& folder : folders) {
      if (fs::exists(folder / relative, ignored)) return folder / relative;
    }
    throw InputError("is a virtual dataset, and its source file {} is missing", name.string());
  }

  void check_source(std::size_t mapping, hssize_t mapped_entries) const {
    // These names are patterns, in which %% stands for %.
    const auto name_from = [&](auto get) {
      const std::string pattern = text_from(
          [&](char* text, std::size_t size) { return get(creation_, mapping, text, size); });
      return boost::replace_all_copy(pattern, "%%", "%");
    };
    const fs::path path = find_source_file(name_from(H5Pget_virtual_filename));
    const std::string name = name_from(H5Pget_virtual_dsetname);
    const std::string source = fmt::format("source {}: {}", path.string(), name);
    const Hdf5Handle file = with_place(source, [&] { return open_to_read(path); });
    const Hdf5Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
    if (dataset < 0) throw InputError::at(source, "is missing, and this virtual dataset needs it");

    const Hdf5Handle space(H5Dget_space(dataset));
    const Hdf5Handle selection(H5Pget_virtual_srcspace(creation_, mapping));
    bool fits = H5Sget_simple_extent_npoints(space) == mapped_entries;
    if (H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS) {
      fits = std::ranges::equal(bounds_of(selection).last, extent_of(space), std::less());
    }
    if (!fits) throw InputError::at(source, "lacks the shape that this virtual dataset expects");
    with_place(source, [&] { StorageCheck(dataset, sparse_, depth_ + 1).run(); });
  }

  void check_mappings() const {
    if (depth_ == MOST_NESTED_SOURCES) throw InputError("is a virtual source of itself");
    std::size_t mappings = 0;
    H5Pget_virtual_count(creation_, &mappings);
    Hdf5Handle covered;
    bool is_whole = false;
    std::vector<Bounds> parts;
    for (std::size_t mapping = 0; mapping < mappings; ++mapping) {
      const Hdf5Handle part(H5Pget_virtual_vspace(creation_, mapping));
      if (is_unlimited(part)) {
        throw InputError(
            "is a virtual dataset that grows with its sources, so a missing one would not show; "
            "copy it to a plain dataset");
      }
      check_source(mapping, H5Sget_select_npoints(part));
      parts.push_back(bounds_of(part));
      if (H5Sget_select_type(part) == H5S_SEL_ALL) {
        is_whole = true;
      } else if (covered < 0) {
        covered = part;
      } else {
        H5Smodify_select(covered, H5S_SELECT_OR, part);
      }
    }
    const hssize_t entries = H5Sget_simple_extent_npoints(space_);
    const hssize_t unmapped = entries - (covered < 0 ? 0 : H5Sget_select_npoints(covered));
    if (is_whole || unmapped == 0) return;
    // A matrix may be put together from its blocks that are not zero.
    if (may_omit_zeros() && span_axis(parts, 0) && span_axis(parts, 1)) return;
    throw InputError("is a virtual dataset, and the source of {} of its {} entries is missing",
                     unmapped, entries);
  }

  // Whether every position along the axis lies in one of the parts.
  bool span_axis(std::vector<Bounds> parts, std::size_t axis) const {
    std::ranges::sort(parts, {}, [&](const Bounds& part) { return part.first[axis]; });
    hsize_t reached = 0;
    for (const Bounds& part : parts) {
      if (part.first[axis] <= reached) reached = std::max(reached, part.last[axis] + 1);
    }
    return reached >= extent_[axis];
  }

  hid_t dataset_;
  Hdf5Handle creation_;
  Hdf5Handle access_;
  Hdf5Handle space_;
  std::vector<hsize_t> extent_;
  Sparse sparse_;
  int depth_;
};

}  // namespace

void prepare_to_read(hid_t dataset, Sparse sparse) {
  StorageCheck(dataset, sparse, 0).run();
}

}  // namespace abic::io
