#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include <cstring>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "io/base/hdf5_types.h"

namespace abic::io {

static_assert(std::is_same_v<hid_t, std::int64_t>);

std::string link_name(const std::string& text) {
  if (text.empty()) return "%";
  if (text == ".") return "%2E";
  std::string name;
  for (const char letter : text) {
    const bool is_special = letter == '%' || letter == '/' || letter == '\0';
    name += is_special ? fmt::format("%{:02X}", static_cast<int>(letter)) : std::string(1, letter);
  }
  return name;
}

std::string text_of_link(const std::string& name) {
  if (name == "%") return "";
  std::string text;
  for (std::size_t i = 0; i < name.size(); ++i) {
    unsigned char letter = name[i];
    if (letter == '%' && i + 2 < name.size()) {
      std::from_chars(&name[i + 1], &name[i + 3], letter, 16);
      i += 2;
    }
    text += static_cast<char>(letter);
  }
  return text;
}

std::string hdf5_failure() {
  std::string cause;
  const auto note = [](unsigned, const H5E_error2_t* error, void* text) -> herr_t {
    std::string& found = *static_cast<std::string*>(text);
    const std::string description = error->desc == nullptr ? "" : error->desc;
    // A missing compression filter is named one level above the search for its plugin.
    if (found.empty() || description.starts_with("required filter")) found = description;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note, &cause);
  // A failed system call is described at length, around the system's own words.
  const std::string opening = "error message = '";
  if (const std::size_t start = cause.find(opening); start != std::string::npos) {
    cause.erase(0, start + opening.size());
    cause.erase(std::min(cause.size(), cause.find('\'')));
  }
  return cause;
}

Hdf5Handle::Hdf5Handle(const Hdf5Handle& other) : id_(other.id_) {
  if (id_ >= 0) H5Iinc_ref(id_);
}

Hdf5Handle::~Hdf5Handle() {
  if (id_ >= 0) H5Idec_ref(id_);
}

Hdf5Object::Hdf5Object(Hdf5Handle handle, std::string file, std::string path)
    : handle_(std::move(handle)), file_(std::move(file)), path_(std::move(path)) {}

std::string Hdf5Object::place() const {
  return path_.empty() ? file_ : fmt::format("{}: {}", file_, path_);
}

std::int64_t Hdf5Object::reading(std::int64_t answer) const {
  if (answer < 0) throw InputError::at(place(), "cannot be read: {}", hdf5_failure());
  return answer;
}

std::int64_t Hdf5Object::writing(std::int64_t answer) const {
  if (const int failure = lost_write(); failure != 0) {
    throw RunError("{}: cannot be written: {}", file_, std::strerror(failure));
  }
  if (answer < 0) throw RunError("{}: cannot be written: {}", file_, hdf5_failure());
  return answer;
}

std::optional<std::string> Hdf5Object::text_attribute(const std::string& name) const {
  if (reading(H5Aexists(handle_, name.c_str())) == 0) return std::nullopt;
  const Hdf5Handle attribute(reading(H5Aopen(handle_, name.c_str(), H5P_DEFAULT)));
  const Hdf5Handle type(reading(H5Aget_type(attribute))), space(H5Aget_space(attribute));
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1) {
    throw InputError::at(place(), "the attribute \"{}\" must be one string", name);
  }
  return read_text(type, 1, [&](void* text) { reading(H5Aread(attribute, type, text)); }).front();
}

std::optional<std::int64_t> Hdf5Object::integer_attribute(const std::string& name) const {
  if (reading(H5Aexists(handle_, name.c_str())) == 0) return std::nullopt;
  const Hdf5Handle attribute(reading(H5Aopen(handle_, name.c_str(), H5P_DEFAULT)));
  const Hdf5Handle space(H5Aget_space(attribute));
  double number = 0;
  std::int64_t whole = 0;
  if (H5Sget_simple_extent_npoints(space) != 1 ||
      H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) < 0 || number != std::floor(number)) {
    throw InputError::at(place(), "the attribute \"{}\" must be one whole number", name);
  }
  reading(H5Aread(attribute, H5T_NATIVE_INT64, &whole));
  return whole;
}

std::vector<std::string> Hdf5Object::attribute_names() const {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  reading(H5Aiterate2(handle_, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &names));
  return names;
}

template <class List>
List Hdf5Object::read_list_attribute(const std::string& name, std::int64_t type) const {
  if (reading(H5Aexists(handle_, name.c_str())) == 0) return {};
  const Hdf5Handle attribute(reading(H5Aopen(handle_, name.c_str(), H5P_DEFAULT)));
  const Hdf5Handle space(H5Aget_space(attribute));
  const std::int64_t size = reading(H5Sget_simple_extent_npoints(space));
  if (size > limits::PARAMETERS) {
    throw InputError::at(place(), "the attribute \"{}\" has {} values, too many", name, size);
  }
  List values(size);
  reading(H5Aread(attribute, type, values.data()));
  return values;
}

std::vector<std::int64_t> Hdf5Object::list_attribute(const std::string& name) const {
  return read_list_attribute<std::vector<std::int64_t>>(name, H5T_NATIVE_INT64);
}

Vector Hdf5Object::numbers_attribute(const std::string& name) const {
  return read_list_attribute<Vector>(name, H5T_NATIVE_DOUBLE);
}

void Hdf5Object::set_attribute(const std::string& name,
                               const std::vector<std::int64_t>& values) const {
  const Hdf5Handle space = space_of({std::ssize(values)});
  const Hdf5Handle attribute(writing(
      H5Acreate2(handle_, name.c_str(), H5T_NATIVE_INT64, space, H5P_DEFAULT, H5P_DEFAULT)));
  writing(H5Awrite(attribute, H5T_NATIVE_INT64, values.data()));
}

void Hdf5Object::set_attribute(const std::string& name, const std::string& value) const {
  const Hdf5Handle type = utf8_type();
  const Hdf5Handle attribute(
      writing(H5Acreate2(handle_, name.c_str(), type, space_of({}), H5P_DEFAULT, H5P_DEFAULT)));
  const char* text = value.c_str();
  writing(H5Awrite(attribute, type, &text));
}

void Hdf5Object::set_attribute(const std::string& name, std::int64_t value) const {
  const Hdf5Handle attribute(writing(
      H5Acreate2(handle_, name.c_str(), H5T_NATIVE_INT64, space_of({}), H5P_DEFAULT, H5P_DEFAULT)));
  writing(H5Awrite(attribute, H5T_NATIVE_INT64, &value));
}

void Hdf5Object::set_guarded_attribute(const std::string& name, const std::string& value) const {
  const Hdf5Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, value.size() + 1);
  H5Tset_cset(type, H5T_CSET_UTF8);
  const Hdf5Handle attribute(
      writing(H5Acreate2(handle_, name.c_str(), type, space_of({}), H5P_DEFAULT, H5P_DEFAULT)));
  writing(H5Awrite(attribute, type, value.c_str()));
}

}  // namespace abic::io
