#include "abic/core/error.h"
#include "abic/io/base/text_file.h"
#include "io/base/hdf5_types.h"

namespace abic::io {
namespace {

Hdf5Handle file_access() {
  Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // Many cluster file systems have no locks, and our files never change once they have their name.
  H5Pset_file_locking(access, false, true);
  // Reading ahead would only copy the rows of a tile twice.
  H5Pset_sieve_buf_size(access, 0);
  // Room for the compressed chunks under one band of tiles.
  H5Pset_cache(access, 0, 100'003, std::size_t{128} << 20, 0);
  return access;
}

Hdf5Handle link_creation() {
  Hdf5Handle creation(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_char_encoding(creation, H5T_CSET_UTF8);
  return creation;
}

// HDF5 can make these itself, but would stamp them with the time. A failure shows in the next call.
void create_parents(hid_t group, const std::string& path) {
  for (auto end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string parent = path.substr(0, end);
    if (H5Lexists(group, parent.c_str(), H5P_DEFAULT) != 0) continue;
    const Hdf5Handle creation(H5Pcreate(H5P_GROUP_CREATE)), link = link_creation();
    H5Pset_obj_track_times(creation, false);
    const Hdf5Handle made(H5Gcreate2(group, parent.c_str(), link, creation, H5P_DEFAULT));
  }
}

herr_t note_link(hid_t /*group*/, const char* name, const H5L_info_t* /*link*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

}  // namespace

Hdf5Handle open_to_read(const std::filesystem::path& path) {
  const Hdf5Handle access = file_access();
  Hdf5Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  if (file >= 0) return file;
  const std::string cause = hdf5_failure();
  // HDF5 shares a file that the host program has open, but only if both ask for the same locks.
  file = Hdf5Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  if (file < 0) throw InputError("cannot be read: {}", cause);
  return file;
}

std::string Hdf5Group::path_of(const std::string& member) const {
  return member.starts_with('/') ? member : fmt::format("{}/{}", path_, member);
}

bool Hdf5Group::has(const std::string& path) const {
  // It fails if a group on the way is missing.
  return H5Lexists(handle_, path.c_str(), H5P_DEFAULT) > 0;
}

Hdf5Handle Hdf5Group::open(const std::string& path) const {
  if (H5Lexists(handle_, path.c_str(), H5P_DEFAULT) == 0) {
    throw InputError::at(file_, "{} is missing", path_of(path));
  }
  Hdf5Handle object(H5Oopen(handle_, path.c_str(), H5P_DEFAULT));
  if (object < 0) {
    throw InputError::at(file_, "{}: cannot be read: {}", path_of(path), hdf5_failure());
  }
  return object;
}

bool Hdf5Group::has_group(const std::string& path) const {
  return has(path) && H5Iget_type(open(path)) == H5I_GROUP;
}

Hdf5Group Hdf5Group::group(const std::string& path) const {
  Hdf5Group found(open(path), file_, path_of(path));
  if (H5Iget_type(found.handle_) != H5I_GROUP) {
    throw InputError::at(found.place(), "must be a group");
  }
  return found;
}

Hdf5Dataset Hdf5Group::dataset(const std::string& path) const {
  Hdf5Handle object = open(path);
  if (H5Iget_type(object) != H5I_DATASET) {
    throw InputError::at(file_, "{}: must be a dataset", path_of(path));
  }
  return {std::move(object), file_, path_of(path)};
}

std::vector<std::string> Hdf5Group::members() const {
  return members(false);
}

std::vector<std::string> Hdf5Group::members_as_written() const {
  const Hdf5Handle self(reading(H5Gopen2(handle_, ".", H5P_DEFAULT)));
  unsigned order = 0;
  H5Pget_link_creation_order(Hdf5Handle(H5Gget_create_plist(self)), &order);
  return members((order & H5P_CRT_ORDER_TRACKED) != 0);
}

std::vector<std::string> Hdf5Group::datasets() const {
  std::vector<std::string> paths;
  reading(H5Lvisit(handle_, H5_INDEX_NAME, H5_ITER_INC, note_link, &paths));
  std::erase_if(paths, [&](const std::string& path) {
    const Hdf5Handle object(H5Oopen(handle_, path.c_str(), H5P_DEFAULT));
    return object < 0 || H5Iget_type(object) != H5I_DATASET;
  });
  return paths;
}

std::vector<std::string> Hdf5Group::members(bool as_written) const {
  std::vector<std::string> names;
  const H5_index_t index = as_written ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
  reading(H5Literate(handle_, index, H5_ITER_INC, nullptr, note_link, &names));
  return names;
}

Hdf5Group Hdf5Group::create_group(const std::string& path) const {
  create_parents(handle_, path);
  // h5py then lists the members in the order in which we wrote them.
  const Hdf5Handle creation(H5Pcreate(H5P_GROUP_CREATE)), link = link_creation();
  H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
  H5Pset_obj_track_times(creation, false);
  return {Hdf5Handle(writing(H5Gcreate2(handle_, path.c_str(), link, creation, H5P_DEFAULT))),
          file_, path_of(path)};
}

Hdf5Dataset Hdf5Group::create(const std::string& path, const Shape& shape, std::int64_t type,
                              const void* values) const {
  create_parents(handle_, path);
  const Hdf5Handle creation(H5Pcreate(H5P_DATASET_CREATE)), link = link_creation();
  H5Pset_obj_track_times(creation, false);
  const Hdf5Handle space = space_of(shape);
  Hdf5Handle dataset(
      writing(H5Dcreate2(handle_, path.c_str(), type, space, link, creation, H5P_DEFAULT)));
  if (values != nullptr) writing(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  return {std::move(dataset), file_, path_of(path)};
}

Hdf5Dataset Hdf5Group::create_dataset(const std::string& path, const Shape& shape) const {
  return create(path, shape, H5T_NATIVE_DOUBLE, nullptr);
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const Shape& shape,
                             const double* values) const {
  return create(path, shape, H5T_NATIVE_DOUBLE, values);
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const Shape& shape,
                             const std::int64_t* values) const {
  return create(path, shape, H5T_NATIVE_INT64, values);
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const Shape& shape,
                             const std::string* texts) const {
  std::vector<const char*> pointers(H5Sget_simple_extent_npoints(space_of(shape)));
  for (std::size_t i = 0; i < pointers.size(); ++i) pointers[i] = texts[i].c_str();
  return create(path, shape, utf8_type(), pointers.data());
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const Shape& shape,
                             const std::function<std::string(Index)>& text_at) const {
  if (shape.empty()) return write(path, text_at(0));
  constexpr Index ROWS_AT_ONCE = 4096;
  Hdf5Dataset dataset = create(path, shape, utf8_type(), nullptr);
  const Index row_size = size_of({shape.begin() + 1, shape.end()});
  for (Index first = 0; first < shape.front() && row_size > 0; first += ROWS_AT_ONCE) {
    const Index rows = std::min(ROWS_AT_ONCE, shape.front() - first);
    std::vector<std::string> texts(rows * row_size);
    for (Index i = 0; i < std::ssize(texts); ++i) texts[i] = text_at(first * row_size + i);
    dataset.write_rows(first, rows, texts.data());
  }
  return dataset;
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const Matrix& values) const {
  return write(path, {values.rows(), values.cols()}, values.data());
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const Vector& values) const {
  return write(path, {values.size()}, values.data());
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const std::string& text) const {
  return write(path, {}, &text);
}

Hdf5Dataset Hdf5Group::write(const std::string& path, const std::vector<std::string>& texts) const {
  return write(path, {std::ssize(texts)}, texts.data());
}

Hdf5Dataset Hdf5Group::write(const std::string& path,
                             const std::vector<std::int64_t>& values) const {
  return write(path, {std::ssize(values)}, values.data());
}

bool Hdf5File::is_hdf5(const std::filesystem::path& path) {
  const Hdf5Silencer silencer;
  return H5Fis_hdf5(path.c_str()) > 0;
}

Hdf5File Hdf5File::open(const std::filesystem::path& path) {
  require_readable(path);
  const Hdf5Silencer silencer;
  if (!is_hdf5(path)) throw InputError::at(path.string(), "is not an HDF5 file");
  Hdf5Handle file = with_place(path.string(), [&] { return open_to_read(path); });
  return {std::move(file), path.string(), ""};
}

Hdf5File Hdf5File::create(const std::filesystem::path& path, const std::string& name) {
  const Hdf5Silencer silencer;
  const Hdf5Handle access = file_access();
  hide_write_failures(access);
  // The format of HDF5 1.8 is the oldest whose metadata has checksums.
  H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
  // Without times, the same results make the same bytes.
  const Hdf5Handle creation(H5Pcreate(H5P_FILE_CREATE));
  H5Pset_obj_track_times(creation, false);
  H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
  Hdf5Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access));
  if (file < 0) throw RunError("{}: cannot be written: {}", name, hdf5_failure());
  return {std::move(file), name, ""};
}

void Hdf5File::close() {
  writing(H5Fflush(handle_, H5F_SCOPE_LOCAL));
  writing(H5Fclose(handle_.release()));
}

}  // namespace abic::io
