#include "abic/io/jobs/average_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/symmetric_matrix.h"
#include "abic/io/base/uncertain_number.h"
#include "abic/io/store/first_result.h"

namespace abic::io {
namespace {

// The diagonal of a correlation matrix that was printed with few digits.
constexpr double DIAGONAL_ROUNDING = 1e-6;

JobValue in_place_of(const JobValue& value, JobValue::Content content) {
  return {std::move(content),
          std::make_shared<const JobValue::Source>(JobValue::Source{value.place()})};
}

// Without an `observable`, it is the one that has the name of the constant or the prior.
average::Reference read_reference(const std::string& name, const JobValue& value,
                                  average::FirstResults& results, ReadingLog& log) {
  value.allow_keys({"result", "observable"});
  const std::optional<JobValue> observable = value.find("observable");
  return reference_to(add_result(value.at("result"), results, log),
                      observable ? observable->name() : name, results, value);
}

JobValue take_constants(const JobValue& table, average::InputSpec& inputs, ReadingLog& log) {
  JobValue::Table constants = table.entries();
  for (auto& [name, value] : constants) {
    average::ConstantError constant = {name};
    double mean = 0;
    if (is_reference(value)) {
      constant.reference = read_reference(name, value, inputs.results, log);
      mean = inputs.results.mean(*constant.reference);
      constant.sd = inputs.results.sd(*constant.reference);
    } else if (value.is_text()) {
      const std::optional<UncertainNumber> number = parse_uncertain_number(value.text());
      if (!number) {
        throw value.error(R"text(must be a number without quotes, or text such as "0.5(5)")text");
      }
      mean = number->mean;
      constant.sd = number->sd;
    } else {
      continue;
    }
    if (constant.sd > 0) inputs.constants.push_back(std::move(constant));
    value = in_place_of(value, mean);
  }
  return in_place_of(table, std::move(constants));
}

// Nothing if none of the model's priors comes from a result.
std::optional<JobValue> take_priors(const JobValue& model, average::InputSpec& inputs,
                                    ReadingLog& log) {
  const std::optional<JobValue> table = model.find("priors");
  if (!table) return std::nullopt;
  JobValue::Table priors = table->entries();
  if (std::ranges::none_of(priors, is_reference, &JobValue::Table::value_type::second)) {
    return std::nullopt;
  }
  for (auto& [name, value] : priors) {
    if (!is_reference(value)) continue;
    const average::Reference prior = read_reference(name, value, inputs.results, log);
    if (std::ranges::count(inputs.priors, prior) == 0) inputs.priors.push_back(prior);
    value = in_place_of(
        value, fmt::format("{} +- {}", inputs.results.mean(prior), inputs.results.sd(prior)));
  }
  return model.with("priors", in_place_of(*table, std::move(priors)));
}

// As formulas spell an indexed parameter.
std::string without_blanks(std::string name) {
  std::erase(name, ' ');
  return name;
}

// A file or a data frame with names, or a table of `names` and a `matrix`.
void read_correlation_matrix(const JobValue& value, average::InputSpec& inputs, ReadingLog& log) {
  const bool has_names = value.is_table() && value.find("names");
  if (has_names) value.allow_keys({"names", "matrix"});
  const JobValue numbers = has_names ? value.at("matrix") : value;
  log.add_file(numbers);
  NamedMatrix matrix = read_symmetric_matrix(numbers);
  const Index size = matrix.values.rows();
  if (has_names) {
    std::vector<std::string> names;
    for (const JobValue& name : value.items("names")) names.push_back(name.name());
    if (!matrix.names.empty() && names != matrix.names) throw numbers.error("has other names");
    matrix.names = std::move(names);
  }
  if (std::ssize(matrix.names) != size || size > limits::FIT_PARAMETERS) {
    throw value.error(fmt::format("needs a name for each of its {} rows, of which {} are the limit",
                                  size, limits::FIT_PARAMETERS));
  }
  for (Index i = 0; i < size; ++i) {
    if (std::abs(matrix.values(i, i) - 1) > DIAGONAL_ROUNDING) {
      throw value.error("must have ones on its diagonal; the errors stand with the means");
    }
    for (Index j = 0; j < i; ++j) {
      inputs.correlations.push_back({without_blanks(matrix.names[j]),
                                     without_blanks(matrix.names[i]), matrix.values(i, j),
                                     value.place()});
    }
  }
}

void read_correlations(const JobValue& list, average::InputSpec& inputs, ReadingLog& log) {
  constexpr std::string_view FORMS = R"(must be a list of pairs such as ["a", "b", 0.5], or of )"
                                     R"(tables with "names" and a "matrix")";
  const JobValue::List items = list.items();
  const auto is_number = [](const JobValue& item) {
    return !item.is_text() && !item.is_table() && !item.is_list();
  };
  if (std::ranges::any_of(items, is_number)) throw list.error(FORMS);
  for (const JobValue& item : items) {
    if (item.is_text() || item.is_table()) {
      read_correlation_matrix(item, inputs, log);
      continue;
    }
    const JobValue::List pair = item.items();
    if (pair.size() != 3 || !pair[0].is_text()) throw item.error(FORMS);
    inputs.correlations.push_back({without_blanks(pair[0].name()), without_blanks(pair[1].name()),
                                   pair[2].number(), item.place()});
  }
}

}  // namespace

JobValue take_inputs(const JobValue& job, average::InputSpec& inputs, ReadingLog& log) {
  inputs.results.place = job.place();
  if (const auto same = job.find("same_samples")) inputs.results.same_samples = same->boolean();
  if (const auto list = job.find("correlations")) read_correlations(*list, inputs, log);
  JobValue plain = job;
  if (const auto constants = job.find("constants")) {
    plain = plain.with("constants", take_constants(*constants, inputs, log));
  }
  JobValue::List models = job.items("model");
  for (JobValue& model : models) model = take_priors(model, inputs, log).value_or(model);
  if (inputs.priors.empty()) return plain;
  return plain.with("model", in_place_of(job.at("model"), std::move(models)));
}

bool is_reference(const JobValue& value) {
  return value.is_table() && value.find("result");
}

Index add_result(const JobValue& value, average::FirstResults& results, ReadingLog& log) {
  std::vector<average::FirstResult>& all = results.all;
  if (value.is_text()) {
    const auto found = std::ranges::find(all, value.text(), &average::FirstResult::name);
    if (found != all.end()) return found - all.begin();
  }
  log.add_file(value);
  average::FirstResult result = read_first_result(value);
  // Python hands over the same result anew wherever the job names it.
  const auto same = std::ranges::find_if(all, [&](const average::FirstResult& other) {
    return other.observables == result.observables && other.means == result.means &&
           other.covariance.diagonal() == result.covariance.diagonal();
  });
  if (same != all.end()) return same - all.begin();
  all.push_back(std::move(result));
  return std::ssize(all) - 1;
}

average::Reference reference_to(Index result, const std::string& observable,
                                const average::FirstResults& results, const JobValue& at) {
  const average::FirstResult& first = results.all[result];
  const auto found = std::ranges::find(first.observables, observable);
  if (found == first.observables.end()) {
    throw at.error(fmt::format("needs the observable \"{}\", but {} has only {}", observable,
                               first.name, some_of(first.observables, 10, "\"")));
  }
  const average::Reference reference = {result, found - first.observables.begin()};
  if (!std::isnormal(results.sd(reference))) {
    throw at.error(fmt::format("needs an error, which \"{}\" of {} lacks", observable, first.name));
  }
  return reference;
}

}  // namespace abic::io
