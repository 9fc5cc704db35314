#include "io/jobs/average_parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "abic/core/limits.h"
#include "abic/io/jobs/average_job.h"
#include "abic/io/jobs/origin_of.h"

namespace abic::io {
namespace {

// What a part takes beside its text, and so does each of its bindings.
constexpr std::size_t ENTRY_BYTES = 100;

// The values of one key of `each`: labels, or else numbers.
struct Choices {
  Choices(std::string key, const JobValue& list) : name(std::move(key)) {
    const JobValue::List items = list.items();
    if (std::ranges::any_of(items, &JobValue::is_text)) {
      for (const JobValue& item : items) labels.push_back(item.name());
    } else {
      numbers = read_axis(list, limits::DATA_POINTS);
    }
  }

  Index size() const { return std::ssize(labels) + numbers.size(); }

  // Gives the name its value in the part, and puts that for "{name}" in the part's series.
  void bind(Index choice, average::ExpansionBudget& budget, average::PartSpec& part) const {
    const std::string text = labels.empty() ? fmt::to_string(numbers[choice]) : labels[choice];
    budget.spend(ENTRY_BYTES + name.size() + text.size(), part.origin.place);
    if (labels.empty()) part.bindings.numbers[name] = numbers[choice];
    if (!labels.empty()) part.bindings.labels[name] = text;
    if (!part.series) return;
    const std::string field = "{" + name + "}";
    for (std::size_t at = 0; (at = part.series->find(field, at)) != std::string::npos;) {
      budget.spend(part.series->size() + text.size(), part.origin.place);
      part.series->replace(at, field.size(), text);
      at += text.size();
    }
  }

  std::string name;
  std::vector<std::string> labels;
  Vector numbers;
};

// Appends a part for each combination of one table's values, with the last turning fastest.
void add_combinations(const JobValue& table, const average::PartSpec& written,
                      average::ExpansionBudget& budget, std::vector<average::PartSpec>& parts) {
  std::vector<Choices> keys;
  Index count = 1;
  for (const auto& [name, list] : table.entries()) {
    count *= keys.emplace_back(name, list).size();
    if (std::ssize(parts) + count <= limits::DATA_POINTS) continue;
    throw list.error(
        fmt::format("takes the model above the limit of {} parts", limits::DATA_POINTS));
  }
  for (Index combination = 0; combination < count; ++combination) {
    budget.spend(ENTRY_BYTES + written.formula.text.size() + written.series.value_or("").size(),
                 written.origin.place);
    average::PartSpec& part = parts.emplace_back(written);
    Index stride = count;
    for (const Choices& key : keys) {
      stride /= key.size();
      key.bind(combination / stride % key.size(), budget, part);
    }
  }
}

}  // namespace

void add_parts(const JobValue& table, average::ExpansionBudget& budget,
               std::vector<average::PartSpec>& parts) {
  average::PartSpec written = {read_formula(table.at("formula"))};
  if (const auto series = table.find("data")) written.series = series->name();
  written.origin = origin_of(table, {"data", "each", "x_min", "x_max"});
  const std::optional<JobValue> each = table.find("each");
  if (!each) return parts.push_back(std::move(written));

  const std::size_t first = parts.size();
  Origin whole = std::exchange(written.origin, origin_of(table, {"data"}));
  written.is_repeat = true;
  for (const JobValue& values : each->items()) add_combinations(values, written, budget, parts);
  if (parts.size() == first) throw each->error("must not be empty");
  parts[first].is_repeat = false;
  parts[first].origin = std::move(whole);
}

}  // namespace abic::io
