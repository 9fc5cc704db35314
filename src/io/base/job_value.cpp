#include "abic/io/base/job_value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/text.h"

namespace abic::io {
namespace {

using SharedArray = std::shared_ptr<const NumberArray>;

// Keys are the same in any letter case. Most differ in length, and are told apart at once.
bool is_same_key(std::string_view left, std::string_view right) {
  return left.size() == right.size() && (left == right || lower_case(left) == lower_case(right));
}

// One entry of the array's first axis.
JobValue::Content entry_of(const NumberArray& array, Index position) {
  if (array.shape.size() == 1) return array.values[position];
  const Shape shape(array.shape.begin() + 1, array.shape.end());
  const Index size = size_of(shape);
  const auto first = array.values.begin() + position * size;
  return std::make_shared<const NumberArray>(NumberArray{shape, {first, first + size}});
}

}  // namespace

JobValue::JobValue() : JobValue(Table(), std::make_shared<const Source>(Source{"job"})) {}

JobValue::JobValue(Content content, std::shared_ptr<const Source> source, std::int64_t line)
    : node_(std::make_shared<const Node>(Node{std::move(content), std::move(source), line})) {}

JobValue JobValue::under(std::string key) const {
  JobValue named = *this;
  named.key_ = std::move(key);
  return named;
}

const std::optional<std::filesystem::path>& JobValue::source_file() const {
  return node_->source->file;
}

std::string JobValue::place() const {
  const std::string& name = node_->source->name;
  return node_->line == 0 ? name : file_line(name, node_->line);
}

InputError JobValue::error(std::string_view cause) const {
  if (key_.empty()) return InputError::at(place(), "{}", cause);
  return InputError::at(place(), "\"{}\" {}", key_, cause);
}

bool JobValue::is_table() const {
  return std::holds_alternative<Table>(content());
}

bool JobValue::is_list() const {
  return std::holds_alternative<List>(content()) || std::holds_alternative<SharedArray>(content());
}

bool JobValue::is_array() const {
  return std::holds_alternative<SharedArray>(content());
}

bool JobValue::is_text() const {
  return std::holds_alternative<std::string>(content());
}

const JobValue::Table& JobValue::table() const {
  if (!is_table()) throw error("must be a table");
  return std::get<Table>(content());
}

JobValue::Table JobValue::entries() const {
  Table named;
  for (const auto& [key, value] : table()) named.emplace_back(key, value.under(key));
  return named;
}

void JobValue::allow_keys(const std::vector<std::string_view>& keys) const {
  std::vector<std::string> seen;
  for (const auto& entry : entries()) {
    const std::string& key = entry.first;
    const JobValue& value = entry.second;
    const std::string lower = lower_case(key);
    if (std::none_of(keys.begin(), keys.end(), [&](auto k) { return is_same_key(k, key); })) {
      throw InputError::at(value.place(), "unknown key \"{}\"; the keys here are {}", key,
                           fmt::join(keys, ", "));
    }
    if (std::find(seen.begin(), seen.end(), lower) != seen.end()) {
      throw value.error("is given twice, in different letter cases");
    }
    seen.push_back(lower);
  }
}

std::optional<JobValue> JobValue::find(std::string_view key) const {
  for (const auto& [written, value] : table()) {
    if (is_same_key(written, key)) return value.under(written);
  }
  return std::nullopt;
}

JobValue JobValue::at(std::string_view key) const {
  std::optional<JobValue> value = find(key);
  if (!value) throw error(fmt::format("lacks the key \"{}\"", key));
  return *value;
}

JobValue::List JobValue::items() const {
  if (!is_list()) return {*this};
  List named;
  if (const List* list = std::get_if<List>(&content())) {
    for (const JobValue& item : *list) named.push_back(item.under(key_));
    return named;
  }
  const NumberArray& numbers = *std::get<SharedArray>(content());
  if (!numbers.imaginary.empty()) throw error("must hold real numbers");
  for (Index i = 0; i < numbers.shape.at(0); ++i) {
    named.push_back(JobValue(entry_of(numbers, i), node_->source, node_->line).under(key_));
  }
  return named;
}

JobValue::List JobValue::items(std::string_view key) const {
  const std::optional<JobValue> value = find(key);
  return value ? value->items() : List();
}

std::string JobValue::text() const {
  if (!is_text()) throw error("must be text in quotes");
  const auto& value = std::get<std::string>(content());
  if (value.find('\0') != std::string::npos) throw error("must not hold the character NUL");
  return value;
}

std::string JobValue::name() const {
  if (trimmed(text()).empty()) throw error("must not be empty");
  return text();
}

std::size_t JobValue::choice(const std::vector<std::string_view>& choices) const {
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (lower_case(choices[i]) == lower_case(trimmed(text()))) return i;
  }
  throw error(fmt::format("must be \"{}\", not \"{}\"", fmt::join(choices, "\" or \""), text()));
}

std::filesystem::path JobValue::path() const {
  return node_->source->folder / name();
}

bool JobValue::boolean() const {
  const bool* value = std::get_if<bool>(&content());
  if (value == nullptr) throw error("must be true or false");
  return *value;
}

double JobValue::number() const {
  if (const auto* whole = std::get_if<std::int64_t>(&content())) return static_cast<double>(*whole);
  const double* value = std::get_if<double>(&content());
  if (value == nullptr || !std::isfinite(*value)) {
    throw error(is_text() ? "must be a number, without quotes" : "must be a finite number");
  }
  return *value;
}

double JobValue::positive_number() const {
  if (number() <= 0) throw error("must be positive");
  return number();
}

double JobValue::non_negative_number() const {
  if (number() < 0) throw error("must not be negative");
  return number();
}

std::int64_t JobValue::integer(std::int64_t least, std::int64_t most) const {
  std::optional<std::int64_t> value;
  if (const auto* whole = std::get_if<std::int64_t>(&content())) {
    value = *whole;
  } else if (std::abs(number()) < 0x1p63 && number() == std::floor(number())) {
    value = static_cast<std::int64_t>(number());
  }
  if (!value || *value < least || *value > most) {
    throw error(fmt::format("must be a whole number from {} to {}", least, most));
  }
  return *value;
}

SharedArray JobValue::array() const {
  if (const SharedArray* held = std::get_if<SharedArray>(&content())) return *held;
  NumberArray numbers;
  // The first item at each depth gives the shape, which all the others must then have.
  const JobValue* first = this;
  while (const List* list = std::get_if<List>(&first->content())) {
    numbers.shape.push_back(std::ssize(*list));
    if (list->empty()) break;
    first = &list->front();
  }
  if (const SharedArray* inner = std::get_if<SharedArray>(&first->content())) {
    numbers.shape.insert(numbers.shape.end(), (*inner)->shape.begin(), (*inner)->shape.end());
  }
  append_numbers(numbers, 0);
  if (!numbers.imaginary.empty()) numbers.imaginary.resize(numbers.values.size());
  return std::make_shared<const NumberArray>(std::move(numbers));
}

void JobValue::append_numbers(NumberArray& array, std::size_t axis) const {
  const Shape expected(array.shape.begin() + static_cast<Index>(axis), array.shape.end());
  const auto require_shape = [&](bool has_it) {
    if (has_it) return;
    throw error(fmt::format("has rows of unequal shape; the first is {}", shape_text(expected)));
  };
  if (const List* list = std::get_if<List>(&content())) {
    require_shape(!expected.empty() && expected.front() == std::ssize(*list));
    for (const JobValue& item : *list) item.under(key_).append_numbers(array, axis + 1);
  } else if (const SharedArray* inner = std::get_if<SharedArray>(&content())) {
    const auto& [shape, values, imaginary] = **inner;
    require_shape(shape == expected);
    if (!imaginary.empty()) array.imaginary.resize(array.values.size());
    array.imaginary.insert(array.imaginary.end(), imaginary.begin(), imaginary.end());
    array.values.insert(array.values.end(), values.begin(), values.end());
  } else {
    const double* real = std::get_if<double>(&content());
    if (real == nullptr && !std::holds_alternative<std::int64_t>(content())) {
      throw error("must hold numbers");
    }
    require_shape(expected.empty());
    array.values.push_back(real != nullptr ? *real : number());
  }
}

std::size_t JobValue::position_of(const std::string& step) const {
  const List list = items();
  for (std::size_t i = 0; i < list.size(); ++i) {
    const std::optional<JobValue> name = list[i].is_table() ? list[i].find("name") : std::nullopt;
    if (name && name->is_text() && name->text() == step) return i;
  }
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (std::to_string(i) == step) return i;
  }
  throw error(fmt::format("has no item \"{}\"; give a name, or a position from 0 that is below {}",
                          step, list.size()));
}

JobValue JobValue::with(std::span<const std::string> steps,
                        const std::optional<JobValue>& value) const {
  const std::string& step = steps.front();
  const auto changed = [&](const JobValue& member) -> std::optional<JobValue> {
    return steps.size() == 1 ? value : member.with(steps.subspan(1), value);
  };
  if (is_list()) {
    List list = items();
    const auto item = list.begin() + static_cast<Index>(position_of(step));
    if (const std::optional<JobValue> replacement = changed(*item)) {
      *item = *replacement;
    } else {
      list.erase(item);
    }
    return {std::move(list), node_->source, node_->line};
  }

  Table members = entries();
  // A user's own names may differ in letter case alone, so an exact match comes first.
  auto member = std::ranges::find(members, step, &Table::value_type::first);
  if (member == members.end()) {
    member = std::ranges::find(members, lower_case(step),
                               [](const auto& entry) { return lower_case(entry.first); });
  }
  if (member == members.end()) {
    if (!value) return *this;
    member = members.emplace(member, step, JobValue(Table(), value->node_->source));
  }
  if (const std::optional<JobValue> replacement = changed(member->second)) {
    member->second = *replacement;
  } else {
    members.erase(member);
  }
  return {std::move(members), node_->source, node_->line};
}

}  // namespace abic::io
