#include "abic/io/jobs/average_data.h"

#include <fmt/format.h>

#include <cmath>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/jobs/average_inputs.h"
#include "io/jobs/average_samples.h"

namespace abic::io {
namespace {

std::set<std::string> series_named_in(const average::AnalysisSpec& analysis) {
  std::set<std::string> names;
  for (const average::ModelSpec& model : analysis.models) {
    for (const average::PartSpec& part : model.parts) {
      if (part.series) names.insert(*part.series);
    }
  }
  return names;
}

std::set<std::string, std::less<>> names_in_formulas(const average::AnalysisSpec& analysis) {
  std::set<std::string, std::less<>> names;
  const auto add = [&](const average::FormulaText& formula) {
    for (const std::string_view name : average::names_in(formula.text)) names.emplace(name);
  };
  for (const average::Definition& definition : analysis.definitions) add(definition.formula);
  for (const average::ModelSpec& model : analysis.models) {
    if (model.keep) add(*model.keep);
    for (const average::Definition& definition : model.definitions) add(definition.formula);
    for (const average::PartSpec& part : model.parts) {
      add(part.formula);
      if (part.keep) add(*part.keep);
    }
    for (const average::VariationSpec& spec : model.variations) {
      for (const average::NamedFormula& named : spec.variation.alternatives) add(named.formula);
    }
  }
  return names;
}

// A series is made once, before any constant is fitted.
void require_exact_in_series(const JobValue& job, const average::InputSpec& inputs) {
  const std::optional<JobValue> table = job.find("series");
  for (const auto& [name, formula] : table ? table->entries() : JobValue::Table()) {
    const std::string text = formula.text();
    for (const average::ConstantError& constant : inputs.constants) {
      if (!average::names_in(text).contains(constant.name)) continue;
      throw formula.error(
          fmt::format("would lose the error of \"{}\"; put that constant in the model's formula",
                      constant.name));
    }
  }
}

// Rounded to 14 digits, so that the third of 0.1 to 0.5 is 0.3, and as x_min keeps the point there.
Vector evenly_spaced(double from, double to, Index points) {
  Vector values = Vector::LinSpaced(points, from, to);
  const double decimals = 13 - std::floor(std::log10(std::max(std::abs(from), std::abs(to))));
  // These powers of ten are exact.
  if (points > 2 && decimals >= 0 && decimals <= 22) {
    const double scale = std::pow(10, decimals);
    auto inner = values.segment(1, points - 2).array();
    inner = (inner * scale).round() / scale;
  }
  return values;
}

}  // namespace

void ReadingLog::add_file(const JobValue& value) {
  if (value.is_text()) files.push_back(value.path());
}

std::vector<std::filesystem::path> ReadingLog::inputs_of(const JobValue& job) const {
  std::vector<std::filesystem::path> inputs = files;
  if (job.source_file()) inputs.push_back(*job.source_file());
  for (std::filesystem::path& input : inputs) input = std::filesystem::absolute(input);
  return inputs;
}

average::Chain read_chain(const JobValue& job) {
  average::Chain chain = {{1}};
  if (const auto bin = job.find("bin")) chain.bin = bin->integer(1, limits::MATRIX_ENTRIES);
  if (const auto allows = job.find("autocorrelation"); allows && allows->is_text()) {
    if (lower_case(allows->text()) != "each point") {
      throw allows->error("must be true, false or \"each point\"");
    }
    chain.allowance = average::Allowance::each_point;
  } else if (allows && !allows->boolean()) {
    chain.allowance = average::Allowance::none;
  }
  return chain;
}

average::Data read_data(const JobValue& job, const average::AnalysisSpec& analysis,
                        average::InputSpec& inputs, ReadingLog& log) {
  const JobValue data = job.at("data");
  if (gives_points(data)) {
    for (const char* key : {"series", "bin", "autocorrelation"}) {
      if (job.find(key))
        throw job.at(key).error("needs samples, and the data are a table of points");
    }
    return average::data_of(read_means(data, names_in_formulas(analysis), inputs, log));
  }
  const average::Chain chain = read_chain(job);
  require_exact_in_series(job, inputs);
  average::Constants constants;
  for (const average::NamedNumber& named : analysis.constants) constants[named.name] = named.value;
  return average::data_of(
      {read_series(job, series_named_in(analysis), constants, log), chain.bin, chain.allowance},
      log.notes);
}

Vector read_axis(const JobValue& axis, Index most) {
  if (axis.is_table()) {
    axis.allow_keys({"from", "to", "points"});
    const double from = axis.at("from").number(), to = axis.at("to").number();
    const double steps = std::abs(to - from);
    if (!axis.find("points") &&
        (steps != std::round(steps) || steps >= static_cast<double>(most))) {
      throw axis.error(
          fmt::format("needs \"points\", unless it goes in fewer than {} steps of one", most));
    }
    const Index points =
        axis.find("points") ? axis.at("points").integer(2, most) : std::llround(steps) + 1;
    return evenly_spaced(from, to, points);
  }
  const std::vector<JobValue> items = axis.items();
  if (items.empty() || std::ssize(items) > most) {
    throw axis.error(fmt::format("must have from 1 to {} values", most));
  }
  Vector values(items.size());
  for (Index i = 0; i < values.size(); ++i) values[i] = items[i].number();
  return values;
}

}  // namespace abic::io
