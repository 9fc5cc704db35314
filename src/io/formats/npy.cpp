// NumPy's .npy format: a signature, a version, the length of a header, the header as a Python dict
// with the keys descr, fortran_order and shape, and then the entries.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <map>
#include <memory>

#include "abic/core/text.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/sample_arrays.h"

namespace abic::io {
namespace {

constexpr std::string_view SIGNATURE = "\x93NUMPY";

template <class Number>
double number_at(const char* bytes, bool is_swapped) {
  std::array<char, sizeof(Number)> own = {};
  std::memcpy(own.data(), bytes, own.size());
  if (is_swapped) std::ranges::reverse(own);
  return static_cast<double>(std::bit_cast<Number>(own));
}

struct NumberType {
  // Of a whole entry, which may be two numbers.
  Index bytes;
  double (*decode)(const char* bytes, bool is_swapped);
};

const std::map<std::string_view, NumberType> TYPES = {
    {"f4", {4, number_at<float>}},        {"f8", {8, number_at<double>}},
    {"c8", {8, number_at<float>}},        {"c16", {16, number_at<double>}},
    {"i1", {1, number_at<std::int8_t>}},  {"u1", {1, number_at<std::uint8_t>}},
    {"i2", {2, number_at<std::int16_t>}}, {"u2", {2, number_at<std::uint16_t>}},
    {"i4", {4, number_at<std::int32_t>}}, {"u4", {4, number_at<std::uint32_t>}},
    {"i8", {8, number_at<std::int64_t>}}, {"u8", {8, number_at<std::uint64_t>}}};

std::string_view header_of(std::string_view bytes) {
  const auto byte = [&](std::size_t at) -> std::size_t {
    if (at >= bytes.size()) throw InputError("is cut short within its header");
    return static_cast<unsigned char>(bytes[at]);
  };
  const std::size_t version = byte(SIGNATURE.size());
  if (version < 1 || version > 3) {
    throw InputError("has the version {} of NumPy's format, of which 1 to 3 are known", version);
  }
  const std::size_t first = SIGNATURE.size() + 2, start = first + (version == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t at = start; at-- > first;) length = 256 * length + byte(at);
  byte(start + length - 1);
  return bytes.substr(start, length);
}

// The header from the value of this key on.
std::string_view value_in(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw InputError("has a header that lacks \"{}\"", key);
  return trimmed(header.substr(colon + 1));
}

Shape shape_in(std::string_view header) {
  std::string_view rest = value_in(header, "shape");
  Shape shape;
  while (rest.starts_with(shape.empty() ? '(' : ',')) {
    rest = trimmed(rest.substr(1));
    Index length = -1;
    const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr;
    if (length < 0) break;
    shape.push_back(length);
    rest = trimmed(rest.substr(end - rest.data()));
    // Python 2 marks its long integers.
    if (rest.starts_with('L')) rest.remove_prefix(1);
  }
  if (!rest.starts_with(')')) throw InputError("has a header whose shape is no tuple of lengths");
  return shape;
}

Shape strides_in(std::string_view header, const Shape& shape) {
  const std::string_view order = value_in(header, "fortran_order");
  if (order.starts_with("False")) return row_major_strides(shape);
  if (!order.starts_with("True")) throw InputError("has a header with no valid fortran_order");
  const Shape reversed = row_major_strides({shape.rbegin(), shape.rend()});
  return {reversed.rbegin(), reversed.rend()};
}

SampleArray array_in(const std::shared_ptr<const std::string>& bytes) {
  const std::string_view header = header_of(*bytes);
  // As in '<f8': a byte order, a kind and a size.
  std::string_view descr = value_in(header, "descr");
  descr = trimmed(descr.substr(0, descr.find_first_of(",}")));
  const std::string_view code = descr.size() > 3 ? descr.substr(2, descr.size() - 3) : "";
  if (!TYPES.contains(code) || descr.find_first_of("<>|=") != 1) {
    throw InputError(
        "holds the type {:.20}, but must hold integers, or real or complex numbers of "
        "single or double precision",
        first_invalid_byte(descr) ? "of a damaged header" : descr);
  }
  const NumberType type = TYPES.at(code);
  const bool is_swapped = descr[1] == (std::endian::native == std::endian::little ? '>' : '<');

  const Shape shape = shape_in(header);
  const char* entries = header.data() + header.size();
  const Index held = bytes->data() + bytes->size() - entries;
  auto needed = static_cast<double>(type.bytes);
  for (const Index length : shape) needed *= static_cast<double>(length);
  if (needed == 0 || needed != static_cast<double>(held)) {
    throw InputError("has the shape {}, which takes {} bytes, but {} follow its header",
                     shape_text(shape), needed, held);
  }
  const Shape strides = strides_in(header, shape);
  // It holds `bytes`, in which the entries lie.
  const auto read = [bytes, entries, strides, type, is_swapped](const Slab& slab, ComplexPart part,
                                                                double* values) {
    const char* first = entries + (part == ComplexPart::real ? 0 : type.bytes / 2);
    const auto at = [&](Index offset) {
      return type.decode(first + offset * type.bytes, is_swapped);
    };
    gather(slab, strides, at, values);
  };
  return {"", "", shape, code.starts_with('c'), read};
}

}  // namespace

bool is_npy(std::string_view bytes) {
  return bytes.starts_with(SIGNATURE);
}

SampleArray npy_array(std::string bytes, const std::string& name, const std::string& place) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  SampleArray array = with_place(place, [&] { return array_in(held); });
  array.name = name;
  array.place = place;
  return array;
}

}  // namespace abic::io
