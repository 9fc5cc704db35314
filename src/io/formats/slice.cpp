#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/limits.h"
#include "abic/core/memory.h"
#include "abic/core/text.h"
#include "abic/io/base/job_value.h"
#include "abic/io/formats/sample_arrays.h"

namespace abic::io {
namespace {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    fields.push_back(trimmed(text.substr(0, end)));
  }
  return fields;
}

// The replicas and the configurations of the samples that a slab keeps.
void keep_chain(const SampleArray& array, const Slab& slab, StoredSamples& stored) {
  Index end = 0, sample = slab.start[0];
  const Index stop = sample + slab.count[0] * slab.step[0];
  for (const Index length : array.replicas) {
    Index kept = 0;
    for (end += length; sample < std::min(end, stop); sample += slab.step[0], ++kept) {
      stored.configurations.push_back(array.configurations[sample]);
    }
    if (kept > 0) stored.replicas.push_back(kept);
  }
}

}  // namespace

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::optional<Slice::Entry> Slice::parse(std::string_view text) {
  if (text == "x") return Entry{Entry::points};
  if (text == "*") return Entry{Entry::each};
  std::vector<std::optional<Index>> numbers;
  for (const std::string_view field : split(text, ':')) {
    const double number = parse_number(field).value_or(NAN);
    const bool is_whole = number == std::round(number) && std::abs(number) < 1e9;
    if (!is_whole && !field.empty()) return std::nullopt;
    numbers.push_back(is_whole ? std::optional<Index>(std::llround(number)) : std::nullopt);
  }
  if (numbers.size() == 1 && numbers[0]) return Entry{Entry::index, numbers[0]};
  if (numbers.size() == 2) numbers.emplace_back();
  if (numbers.size() != 3 || numbers[2].value_or(1) < 1) return std::nullopt;
  return Entry{Entry::range, numbers[0], numbers[1], numbers[2].value_or(1)};
}

Slice::Slice(const JobValue& value) {
  for (const JobValue& item : value.items()) {
    const std::string text = item.is_text() ? item.text() : fmt::format("{}", item.number());
    std::string_view inner = trimmed(text);
    if (inner.starts_with('[') && inner.ends_with(']')) inner = inner.substr(1, inner.size() - 2);
    for (const std::string_view field : split(inner, ',')) {
      const std::optional<Entry> entry = parse(field);
      if (!entry) {
        throw value.error(fmt::format(
            "has \"{}\", but each entry must be an index, a rising range such as : or 3:20, x or *",
            field));
      }
      entries_.push_back(*entry);
    }
  }
  if (std::ranges::count(entries_, Entry::points, &Entry::kind) > 1) {
    throw value.error("marks more than one axis with x");
  }
}

std::vector<std::pair<std::string, Slice>> Slice::expanded(const SampleArray& array) const {
  std::vector<std::pair<std::string, Slice>> slices = {{"", *this}};
  for (std::size_t axis = 0; axis < std::min(entries_.size(), array.shape.size()); ++axis) {
    if (entries_[axis].kind != Entry::each) continue;
    if (array.shape[axis] > limits::TABLE_ROWS / std::ssize(slices)) {
      throw InputError::at(array.place, "gives more than the limit of {} series",
                           limits::TABLE_ROWS);
    }
    std::vector<std::pair<std::string, Slice>> finer;
    for (auto& [suffix, slice] : slices) {
      // An empty axis is refused when it is read.
      for (Index i = 0; i < std::max<Index>(array.shape[axis], 1); ++i) {
        slice.entries_[axis] = {Entry::index, i};
        finer.emplace_back(fmt::format("{}_{}", suffix, i), slice);
      }
    }
    slices = std::move(finer);
  }
  return slices;
}

std::pair<Slab, std::vector<std::size_t>> Slice::slab_in(const SampleArray& array) const {
  const auto refusal = [&](std::string_view cause) {
    return InputError::at(array.place, "has the shape {}, {}", shape_text(array.shape), cause);
  };
  if (entries_.size() > array.shape.size()) {
    throw refusal(fmt::format("but the slice has {} axes", entries_.size()));
  }
  std::vector<Entry> entries = entries_;
  entries.resize(array.shape.size());
  Slab slab;
  std::vector<std::size_t> kept;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const Entry& entry = entries[axis];
    const Index length = array.shape[axis];
    const auto position = [&](Index given) { return given < 0 ? given + length : given; };
    const bool is_index = entry.kind == Entry::index;
    const Index from = position(entry.from.value_or(0));
    const Index start = is_index ? from : std::max<Index>(from, 0);
    const Index end = std::min(is_index ? from + 1 : position(entry.to.value_or(length)), length);
    if (start < 0 || start >= end) {
      throw refusal(fmt::format("so there is nothing to take along axis {}", axis));
    }
    slab.start.push_back(start);
    slab.count.push_back(1 + (end - start - 1) / entry.step);
    slab.step.push_back(entry.step);
    if (!is_index) kept.push_back(axis);
  }
  if (kept.size() > 1 && entries[kept[0]].kind == Entry::points) {
    std::swap(kept[0], kept[1]);
  }
  return {std::move(slab), std::move(kept)};
}

Index Slice::samples_left_out(const SampleArray& array) const {
  const auto [slab, kept] = slab_in(array);
  return kept.empty() ? 0 : array.shape[kept[0]] - slab.count[kept[0]];
}

StoredSamples Slice::samples_in(const SampleArray& array, bool may_hold_pairs) const {
  Slab slab;
  std::vector<std::size_t> kept;
  std::tie(slab, kept) = slab_in(array);
  const bool has_pairs = kept.size() == 3 && slab.count[kept[2]] == 2 && !array.is_complex;
  const bool is_one_point = kept.size() == 1 && !entries_.empty();
  if (kept.size() != 2 && !is_one_point && !(has_pairs && may_hold_pairs)) {
    throw InputError::at(
        array.place,
        "has the shape {}, but must have one sample to a row and one point to a column; choose "
        "them with a \"slice\" that leaves two axes, as in slice = \":, 0, :\"{}",
        shape_text(array.shape), has_pairs ? ", or if it is complex, choose its \"part\"" : "");
  }
  if (!array.replicas.empty() && kept[0] != 0) {
    throw InputError::at(array.place, "has its samples along axis 0, which the slice must keep so");
  }
  const Index rows = slab.count[kept[0]], points = is_one_point ? 1 : slab.count[kept[1]];
  average::require_few_points(array.place, points);
  require_memory(2 * sizeof(double) * static_cast<double>(rows) * static_cast<double>(points),
                 array.place);
  const auto read = [&](ComplexPart part) {
    const bool is_transposed = !is_one_point && kept[1] < kept[0];
    Matrix values(is_transposed ? points : rows, is_transposed ? rows : points);
    array.read(slab, part, values.data());
    if (is_transposed) values.transposeInPlace();
    return values;
  };

  StoredSamples stored = {array.name, array.place, {array.place}};
  if (has_pairs) slab.count[kept[2]] = 1;
  stored.table.values = read(ComplexPart::real);
  if (array.is_complex) stored.table.imaginary = read(ComplexPart::imaginary);
  if (has_pairs) {
    slab.start[kept[2]] += slab.step[kept[2]];
    stored.table.imaginary = read(ComplexPart::real);
  }
  stored.x = Vector::Zero(points);
  for (Index i = 0; i < points && !is_one_point; ++i) {
    stored.x[i] = static_cast<double>(slab.start[kept[1]] + i * slab.step[kept[1]]);
  }
  stored.ensemble = array.ensemble;
  keep_chain(array, slab, stored);
  return stored;
}

}  // namespace abic::io
