// The members of JobValue that read and write TOML.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/text_file.h"

namespace abic::io {
namespace {

using SharedSource = std::shared_ptr<const JobValue::Source>;

// Beyond this many numbers, an array is data and not a part of the job's text.
constexpr std::size_t LONGEST_WRITTEN_ARRAY = 200;

// toml++ limits the nesting of values, but a long dotted key would overflow its stack.
void refuse_deep_keys(std::string_view text, const std::string& name) {
  constexpr int DOTS_IN_A_ROW = 2000;
  int line = 1, dots = 0;
  char quote = 0;
  for (const char letter : text) {
    if (letter == '\n') {
      ++line;
      quote = 0;
      dots = 0;
    } else if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (letter == ',' || letter == '=') {
      dots = 0;
    } else if (letter == '.' && ++dots > DOTS_IN_A_ROW) {
      throw InputError::at(file_line(name, line), "a key is nested more than {} deep",
                           DOTS_IN_A_ROW);
    }
  }
}

JobValue value_of(toml::node& node, const SharedSource& source);

// Empties the node as it goes, so that a large job does not stand in memory twice.
JobValue::Content content_of(toml::node& node, const SharedSource& source) {
  if (toml::table* table = node.as_table()) {
    // toml++ sorts the keys, but the order of parameters and observables is the user's.
    std::vector<std::pair<std::string_view, toml::node*>> members;
    members.reserve(table->size());
    for (auto&& [key, member] : *table) members.emplace_back(key.str(), &member);
    std::ranges::sort(members, [](const auto& left, const auto& right) {
      return left.second->source().begin < right.second->source().begin;
    });
    JobValue::Table entries;
    entries.reserve(members.size());
    for (const auto& [key, member] : members) entries.emplace_back(key, value_of(*member, source));
    table->clear();
    return entries;
  }
  if (toml::array* array = node.as_array()) {
    JobValue::List items;
    items.reserve(array->size());
    for (toml::node& item : *array) items.push_back(value_of(item, source));
    return items;
  }
  if (node.is_string()) return node.as_string()->get();
  if (node.is_boolean()) return node.as_boolean()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  // A date or a time, which no key takes.
  return JobValue::Object();
}

JobValue value_of(toml::node& node, const SharedSource& source) {
  return {content_of(node, source), source, source->file ? node.source().begin.line : 0};
}

std::optional<toml::table> parsed_if_valid(const std::string& text, const std::string& name) {
  refuse_deep_keys(text, name);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

// The parts of a dotted key.
std::vector<std::string> steps_of(const std::string& key) {
  const std::optional<toml::table> parsed = parsed_if_valid(key + " = 0", "a key");
  if (!parsed || parsed->size() != 1) {
    throw InputError("\"{}\" is not a key, such as seed or model.0.name", key);
  }
  std::vector<std::string> steps;
  for (const toml::table* table = &*parsed; table != nullptr && !table->empty();) {
    steps.emplace_back(table->cbegin()->first.str());
    table = table->get_as<toml::table>(steps.back());
  }
  return steps;
}

std::string in_quotes(const std::string& text) {
  std::ostringstream stream;
  const toml::value<std::string> value(text);
  stream << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string key_text(const std::string& key) {
  const auto is_bare = [](unsigned char letter) { return letter == '_' || std::isalnum(letter); };
  return !key.empty() && std::ranges::all_of(key, is_bare) ? key : in_quotes(key);
}

}  // namespace

JobValue JobValue::read(const std::filesystem::path& path) {
  const std::string name = path.string();
  std::string text = read_text_file(path, limits::JOB_FILE_BYTES);
  if (text.find('\0') != std::string::npos) {
    throw InputError::at(name, "is not UTF-8 text, as a TOML file must be");
  }
  refuse_deep_keys(text, name);
  const auto source = std::make_shared<const Source>(Source{name, path.parent_path(), path});
  JobValue job;
  try {
    toml::table parsed = toml::parse(text);
    Content content = content_of(parsed, source);
    job.node_ = std::make_shared<const Node>(Node{std::move(content), source, 0, std::move(text)});
  } catch (const toml::parse_error& error) {
    throw InputError::at(file_line(name, error.source().begin.line), "not valid TOML: {}",
                         error.description());
  }
  return job;
}

JobValue JobValue::with(const std::string& key, const std::optional<JobValue>& value) const {
  return with(steps_of(key), value);
}

JobValue JobValue::with_setting(const std::string& setting) const {
  const std::size_t sign = setting.find('=');
  if (sign == std::string::npos) throw InputError("--set takes key=value, not \"{}\"", setting);
  const std::string key = setting.substr(0, sign);
  const std::string text(trimmed(setting.substr(sign + 1)));
  const auto source = std::make_shared<const Source>(Source{"--set " + key});
  std::optional<toml::table> parsed = parsed_if_valid("value = " + text, source->name);
  toml::node* node = parsed && parsed->size() == 1 ? parsed->get("value") : nullptr;
  const bool is_value = node != nullptr && !node->is_date();
  const JobValue value = is_value ? value_of(*node, source) : JobValue(text, source);
  return with_place(source->name, [&] { return with(key, value); });
}

std::string JobValue::source_text() const {
  if (node_->text) return *node_->text;
  std::string keys, sections;
  for (const auto& [key, value] : table()) {
    const List* list = std::get_if<List>(&value.content());
    if (list == nullptr || list->empty() || !std::ranges::all_of(*list, &JobValue::is_table)) {
      keys += fmt::format("{} = {}\n", key_text(key), value.inline_toml());
      continue;
    }
    for (const JobValue& item : *list) {
      sections += fmt::format("\n[[{}]]\n", key_text(key));
      for (const auto& [name, member] : item.table()) {
        sections += fmt::format("{} = {}\n", key_text(name), member.inline_toml());
      }
    }
  }
  return keys + sections;
}

std::string JobValue::inline_toml() const {
  if (const auto* value = std::get_if<std::string>(&content())) return in_quotes(*value);
  if (const auto* value = std::get_if<bool>(&content())) return fmt::to_string(*value);
  if (const auto* value = std::get_if<std::int64_t>(&content())) return fmt::to_string(*value);
  if (const auto* value = std::get_if<double>(&content())) return fmt::to_string(*value);
  if (std::holds_alternative<Object>(content())) return in_quotes("given in memory");
  if (const auto* held = std::get_if<std::shared_ptr<const NumberArray>>(&content())) {
    const auto& [shape, values, imaginary] = **held;
    if (values.empty() || values.size() > LONGEST_WRITTEN_ARRAY || !imaginary.empty()) {
      return in_quotes(fmt::format("an array of {}", shape_text(shape)));
    }
  }
  std::vector<std::string> parts;
  if (is_list()) {
    for (const JobValue& item : items()) parts.push_back(item.inline_toml());
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  for (const auto& [key, value] : table()) {
    parts.push_back(fmt::format("{} = {}", key_text(key), value.inline_toml()));
  }
  return fmt::format("{{ {} }}", fmt::join(parts, ", "));
}

}  // namespace abic::io
