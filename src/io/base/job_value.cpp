#include "abic/io/base/job_value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/text_file.h"

namespace abic::io {

struct TomlDocument {
  std::filesystem::path path;
  std::string text;
  toml::table root;
};

namespace {

const toml::node& node_at(const void* node) {
  return *static_cast<const toml::node*>(node);
}

// toml++ limits the nesting of values, but a long dotted key would overflow its stack.
void refuse_deep_keys(const TomlDocument& document) {
  constexpr int DOTS_IN_A_ROW = 2000;
  int line = 1, dots = 0;
  char quote = 0;
  for (const char letter : document.text) {
    if (letter == '"' || letter == '\'') quote = quote == letter ? '\0' : quote ? quote : letter;
    if (letter == '\n') ++line, quote = 0;
    const bool ends_key = quote == 0 && std::string_view("\n,=").find(letter) != std::string::npos;
    dots = ends_key ? 0 : dots + (letter == '.' && quote == 0);
    if (dots > DOTS_IN_A_ROW) {
      throw InputError::at(file_line(document.path.string(), line),
                           "a key is nested more than {} deep", DOTS_IN_A_ROW);
    }
  }
}

}  // namespace

JobValue::JobValue(std::shared_ptr<const TomlDocument> document, const void* node, std::string key)
    : document_(std::move(document)), node_(node), key_(std::move(key)) {}

JobValue JobValue::read(const std::filesystem::path& path) {
  auto document = std::make_shared<TomlDocument>();
  document->path = path;
  document->text = read_text_file(path, limits::JOB_FILE_BYTES);
  if (document->text.find('\0') != std::string::npos) {
    throw InputError::at(path.string(), "is not UTF-8 text, as a TOML file must be");
  }
  refuse_deep_keys(*document);
  try {
    document->root = toml::parse(document->text);
  } catch (const toml::parse_error& error) {
    throw InputError::at(file_line(path.string(), error.source().begin.line), "not valid TOML: {}",
                         error.description());
  }
  const toml::node* root = &document->root;
  return {std::move(document), root, ""};
}

const std::string& JobValue::source_text() const {
  return document_->text;
}

std::string JobValue::place() const {
  if (&node_at(node_) == &document_->root) return document_->path.string();
  return fmt::format("{}:{}", document_->path.string(), node_at(node_).source().begin.line);
}

InputError JobValue::error(std::string_view cause) const {
  if (key_.empty()) return InputError::at(place(), "{}", cause);
  return InputError::at(place(), "\"{}\" {}", key_, cause);
}

bool JobValue::is_table() const {
  return node_at(node_).is_table();
}

bool JobValue::is_list() const {
  return node_at(node_).is_array();
}

bool JobValue::is_text() const {
  return node_at(node_).is_string();
}

std::vector<std::pair<std::string, JobValue>> JobValue::entries() const {
  if (!is_table()) throw error("must be a table");
  std::vector<std::pair<std::string, JobValue>> result;
  for (const auto& [key, value] : *node_at(node_).as_table()) {
    result.emplace_back(key.str(), JobValue(document_, &value, std::string(key.str())));
  }
  std::sort(result.begin(), result.end(), [](const auto& left, const auto& right) {
    return node_at(left.second.node_).source().begin < node_at(right.second.node_).source().begin;
  });
  return result;
}

void JobValue::allow_keys(const std::vector<std::string_view>& keys) const {
  std::vector<std::string> seen;
  for (const auto& [key, value] : entries()) {
    const std::string lower = lower_case(key);
    if (std::none_of(keys.begin(), keys.end(), [&](auto k) { return lower_case(k) == lower; })) {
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
  if (!is_table()) throw error("must be a table");
  for (const auto& [written, value] : *node_at(node_).as_table()) {
    if (lower_case(written.str()) == lower_case(key)) {
      return JobValue(document_, &value, std::string(written.str()));
    }
  }
  return std::nullopt;
}

JobValue JobValue::at(std::string_view key) const {
  std::optional<JobValue> value = find(key);
  if (!value) throw error(fmt::format("lacks the key \"{}\"", key));
  return *value;
}

std::vector<JobValue> JobValue::items() const {
  if (!is_list()) return {*this};
  std::vector<JobValue> result;
  for (const toml::node& item : *node_at(node_).as_array()) {
    result.push_back({document_, &item, key_});
  }
  return result;
}

std::vector<JobValue> JobValue::items(std::string_view key) const {
  const std::optional<JobValue> value = find(key);
  return value ? value->items() : std::vector<JobValue>();
}

std::string JobValue::text() const {
  if (!is_text()) throw error("must be text in quotes");
  const std::string& value = node_at(node_).as_string()->get();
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
  return document_->path.parent_path() / name();
}

bool JobValue::boolean() const {
  if (!node_at(node_).is_boolean()) throw error("must be true or false");
  return node_at(node_).as_boolean()->get();
}

double JobValue::number() const {
  const toml::node& node = node_at(node_);
  if (node.is_integer()) return static_cast<double>(node.as_integer()->get());
  if (!node.is_floating_point() || !std::isfinite(node.as_floating_point()->get())) {
    throw error(is_text() ? "must be a number, without quotes" : "must be a finite number");
  }
  return node.as_floating_point()->get();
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
  const std::optional<std::int64_t> value =
      std::abs(number()) < 0x1p63 || node_at(node_).is_integer()
          ? node_at(node_).value<std::int64_t>()
          : std::nullopt;
  if (!value || *value < least || *value > most) {
    throw error(fmt::format("must be a whole number from {} to {}", least, most));
  }
  return *value;
}

}  // namespace abic::io
