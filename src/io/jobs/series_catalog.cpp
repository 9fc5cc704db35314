#include "io/jobs/series_catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "abic/average/data.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"

namespace abic::io {
namespace {

constexpr std::size_t MOST_LISTED = 40;
constexpr std::size_t NOWHERE = std::string_view::npos;

// What ends a series' name in a formula, unless the name is in quotes.
constexpr std::string_view OPERATORS = " \t\r\n+-*/^()[],<>=!";

// Removes the next piece of a formula: a word, text in quotes, or any other character.
std::string_view take_piece(std::string_view& text) {
  std::size_t length = std::max<std::size_t>(text.find_first_of(OPERATORS), 1);
  if (text.starts_with('\'') || text.starts_with('"')) {
    length = std::min(text.find(text.front(), 1), text.size()) + 1;
  }
  const std::string_view piece = text.substr(0, length);
  text.remove_prefix(piece.size());
  return piece;
}

std::string_view unquoted(std::string_view piece) {
  const bool is_quoted = piece.size() > 1 && piece.find_first_of("'\"") == 0;
  return is_quoted ? piece.substr(1, piece.size() - 2) : piece;
}

// Removes the argument in brackets, if one comes next. A series without one is taken at x.
std::string_view take_argument(std::string_view& text) {
  const std::string_view rest = trimmed(text);
  if (rest.find_first_of("([") != 0) return "x";
  int depth = 0;
  for (std::size_t at = 0; at < rest.size(); ++at) {
    if (rest[at] == '(' || rest[at] == '[') ++depth;
    if ((rest[at] != ')' && rest[at] != ']') || --depth > 0) continue;
    text = rest.substr(at + 1);
    return rest.substr(1, at - 1);
  }
  throw InputError("the formula has a bracket that is never closed");
}

// The text that stands for each field, such as {a}.
using Fields = std::map<std::string_view, std::string_view>;

// Each field takes at least one character, and as few as it can.
bool matches(std::string_view pattern, std::string_view name, Fields& fields) {
  throw_if_stopped();
  const std::size_t open = pattern.find('{'), close = pattern.find('}', open);
  if (close == NOWHERE) return pattern == name;
  if (!name.starts_with(pattern.substr(0, open))) return false;
  name.remove_prefix(open);
  const std::string_view field = pattern.substr(open, close + 1 - open);
  const bool is_known = fields.contains(field);
  for (std::size_t length = 1; length <= name.size(); ++length) {
    if (!is_known) fields[field] = name.substr(0, length);
    if (fields[field] != name.substr(0, length)) continue;
    if (matches(pattern.substr(close + 1), name.substr(length), fields)) return true;
  }
  if (!is_known) fields.erase(field);
  return false;
}

std::string filled(std::string text, const Fields& fields) {
  for (const auto& [field, value] : fields) {
    for (auto at = text.find(field); at != NOWHERE; at = text.find(field, at + value.size())) {
      text.replace(at, field.size(), value);
    }
  }
  return text;
}

// The formula with its fields filled in. Names with fields get quotes, since any text may fill
// them.
std::string filled_formula(std::string_view text, const Fields& fields) {
  std::string result;
  while (!text.empty()) {
    const std::string_view piece = take_piece(text);
    const std::string own = filled(std::string(piece), fields);
    const bool is_name = own != piece && piece == unquoted(piece) && !parse_number(own);
    result += is_name ? "'" + own + "'" : own;
  }
  return result;
}

}  // namespace

average::Series& SeriesCatalog::Entry::series() {
  if (!made) made = std::exchange(pending.make, {})();
  return *made;
}

SeriesCatalog::SeriesCatalog(JobValue data, std::vector<PendingSeries> stored)
    : data_(std::move(data)) {
  if (stored.empty()) throw data_.error("must name a file, or hold samples");
  for (PendingSeries& pending : stored) {
    if (by_name_.contains(pending.name)) {
      throw data_.error(
          fmt::format("has a second series called \"{}\"; give each a \"name\"", pending.name));
    }
    add(std::move(pending));
  }
}

void SeriesCatalog::add(PendingSeries pending) {
  if (std::ssize(entries_) == limits::TABLE_ROWS) {
    throw data_.error(fmt::format("gives more than the limit of {} series", limits::TABLE_ROWS));
  }
  entries_.push_back(std::make_unique<Entry>(Entry{std::move(pending)}));
  by_name_[entries_.back()->pending.name] = entries_.back().get();
}

std::string SeriesCatalog::listed_names() const {
  std::vector<std::string> names;
  for (const auto& named : by_name_) names.push_back(named.first);
  return some_of(names, MOST_LISTED);
}

// The parser gets a variable in place of each series with its argument.
PendingSeries SeriesCatalog::derived(const std::string& name, const average::FormulaText& formula,
                                     const average::Constants& constants) const {
  average::FormulaText plain = {"", formula.place};
  std::vector<average::SeriesValue> values;
  std::vector<Entry*> sources;
  std::string unknown;
  for (std::string_view rest = formula.text; !rest.empty();) {
    const std::string_view piece = take_piece(rest);
    const bool is_known = piece == "x" || piece == "pi" || parse_number(piece) ||
                          constants.contains(piece) || piece.find_first_of(OPERATORS) == 0;
    const auto found = by_name_.find(unquoted(piece));
    if (is_known || found == by_name_.end()) {
      // A function, or the first half of a number such as 1e-3, is left to the parser.
      const bool is_function = average::is_formula_name(piece) && trimmed(rest).starts_with('(');
      if (!is_known && !is_function && !parse_number(std::string(piece) + "0")) unknown = piece;
      plain.text += piece;
      continue;
    }
    const auto at = with_place(formula.place, [&] { return take_argument(rest); });
    values.push_back(
        {fmt::format("_{}", values.size()), nullptr, {std::string(at), formula.place}});
    sources.push_back(found->second);
    plain.text += values.back().name + " ";
  }
  const auto make = [=, this, &constants]() mutable {
    if (!unknown.empty() || values.empty()) {
      throw InputError::at(plain.place, "the formula of \"{}\" has {}; the series are {}", name,
                           unknown.empty() ? "no series" : "the unknown name " + unknown,
                           listed_names());
    }
    for (std::size_t i = 0; i < values.size(); ++i) values[i].series = &sources[i]->series();
    return average::derived_series(name, plain, values, constants);
  };
  return {name, make};
}

void SeriesCatalog::define(const std::string& name, const JobValue& formula,
                           const average::Constants& constants) {
  if (formula.is_table()) throw formula.error("must be a formula; a name with a dot needs quotes");
  const std::string text = formula.name();
  if (name.find('{') == NOWHERE) return add(derived(name, {text, formula.place()}, constants));

  std::string_view pattern;
  for (std::string_view rest = text; !rest.empty() && pattern.find('{') == NOWHERE;) {
    pattern = unquoted(take_piece(rest));
  }
  // All of them see the series as they were before, so a matrix may replace itself.
  std::vector<PendingSeries> added;
  std::set<std::string> names;
  for (const std::unique_ptr<Entry>& entry : entries_) {
    Fields fields;
    const std::string& known = entry->pending.name;
    if (by_name_.at(known) != entry.get() || !matches(pattern, known, fields)) continue;
    const std::string own = filled(name, fields);
    if (own.find('{') != NOWHERE || !names.insert(own).second) {
      throw formula.error(fmt::format("must have the same fields as \"{}\"", pattern));
    }
    added.push_back(derived(own, {filled_formula(text, fields), formula.place()}, constants));
  }
  if (added.empty()) {
    throw formula.error(fmt::format("needs series that match \"{}\", but the series are {}",
                                    pattern, listed_names()));
  }
  for (PendingSeries& pending : added) add(std::move(pending));
}

std::vector<average::Series> SeriesCatalog::take(const std::set<std::string>& wanted) && {
  for (const std::string& name : wanted) {
    if (by_name_.contains(name)) continue;
    throw data_.error(fmt::format("has no series \"{}\", which a model asks for; it has {}", name,
                                  listed_names()));
  }
  if (wanted.empty() && by_name_.size() > 1) {
    throw data_.error(fmt::format("has the series {}, so each model must name its own in \"data\"",
                                  listed_names()));
  }
  std::vector<average::Series*> chosen;
  Index points = 0;
  for (const std::unique_ptr<Entry>& entry : entries_) {
    const std::string& name = entry->pending.name;
    if (by_name_.at(name) != entry.get() || !(wanted.empty() || wanted.contains(name))) continue;
    chosen.push_back(&entry->series());
    average::require_few_points(chosen.back()->place, points += chosen.back()->x.size());
  }
  std::vector<average::Series> taken;
  taken.reserve(chosen.size());
  for (average::Series* series : chosen) taken.push_back(std::move(*series));
  return taken;
}

}  // namespace abic::io
