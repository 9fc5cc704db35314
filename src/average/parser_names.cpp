// What the names in a formula stand for.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "abic/average/math_functions.h"
#include "abic/average/substitutions.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "average/text_parser.h"

namespace abic::average {
namespace {

constexpr std::size_t MOST_NAMES_SHOWN = 30;

// The name in math_functions(), or nothing.
std::optional<std::string> math_function(std::string_view written) {
  std::string name = lower_case(written);
  // NumPy's arccosh is our acosh.
  if (name.starts_with("arc")) name.erase(1, 2);
  if (std::ranges::count(math_functions(), name, &MathFunction::name) == 0) return std::nullopt;
  return name;
}

}  // namespace

bool is_function_name(std::string_view name) {
  return name == "sum" || name == "range" || name == "model" || math_function(name);
}

StepId TextParser::value_of(std::string_view name) {
  const Argument* argument = local(name);
  if (argument != nullptr ? !argument->label.empty() : reading_.bindings.labels.contains(name)) {
    throw error(fmt::format("computes with \"{}\", which is text and can only be an index", name));
  }
  if (argument != nullptr) return argument->step;
  if (const std::optional<StepId> found = parameter(name)) return *found;
  const auto& variables = scope_.variables;
  if (const auto found = std::ranges::find(variables, name); found != variables.end()) {
    const Index position = found - variables.begin();
    return scope_.substitutions != nullptr ? scope_.substitutions->variable(expressions_, position)
                                           : expressions_.input(Operation::variable, position);
  }
  if (reading_.point && std::ranges::count(scope_.model_variables, name) > 0) {
    if (reading_.point->contains(name)) return reading_.point->at(name);
    throw error(fmt::format("has the variable \"{}\", to which model(...) gives no value", name));
  }
  if (const std::optional<double> found = constant(name)) return expressions_.constant(*found);
  if (scope_.terms.contains(name)) return term(name);
  if (reading_.vocabulary.definitions.contains(name)) return defined(name);
  if (scope_.unknown != nullptr) scope_.unknown->plain.emplace(name);
  if (name == "pi") return expressions_.constant(std::numbers::pi);
  if (scope_.unknown == nullptr) throw unknown_name(name);
  return expressions_.input(Operation::variable, 0);
}

std::optional<StepId> TextParser::parameter(std::string_view name) {
  const auto found = std::ranges::find(scope_.parameters, name);
  if (found == scope_.parameters.end()) return std::nullopt;
  const Index position = found - scope_.parameters.begin();
  const StepId fitted = scope_.substitutions != nullptr
                            ? scope_.substitutions->parameter(expressions_, position)
                            : expressions_.input(Operation::parameter, position);
  return scope_.log_normal.contains(name) ? expressions_.call("exp", fitted) : fitted;
}

std::optional<double> TextParser::constant(std::string_view name) const {
  for (const Constants* constants :
       {&reading_.bindings.numbers, &reading_.vocabulary.constants, scope_.constants}) {
    if (constants == nullptr) continue;
    if (const auto found = constants->find(name); found != constants->end()) return found->second;
  }
  return std::nullopt;
}

const Argument* TextParser::local(std::string_view name) const {
  for (std::size_t i = locals_.size(); i-- > 0;) {
    if (locals_[i].first == name) return &locals_[i].second;
  }
  return nullptr;
}

StepId TextParser::call(std::string_view name) {
  if (const std::optional<std::string> function = math_function(name)) {
    return expressions_.call(*function, bracketed());
  }
  if (name == "model") throw error("has model(...), which only an observable may have");
  std::vector<std::string_view> known;
  for (const MathFunction& function : math_functions()) known.push_back(function.name);
  throw error(fmt::format("has the unknown function \"{}\"; the functions are {} and sum", name,
                          fmt::join(known, ", ")));
}

StepId TextParser::indexed(std::string_view name) {
  Signature used = {std::string(name)};
  arguments(used);
  used = reading_.vocabulary.in_order(used);
  if (scope_.unknown != nullptr) {
    scope_.unknown->indexed.try_emplace(used, formula_.place);
    if (std::ssize(scope_.unknown->indexed) > limits::INDEXED_NAMES) {
      throw error(fmt::format("has more than the limit of {} indexed parameters, fixed or not",
                              limits::INDEXED_NAMES));
    }
    return expressions_.input(Operation::variable, 0);
  }
  const std::string text = used.text();
  if (const std::optional<StepId> found = parameter(text)) return *found;
  if (const std::optional<double> fixed = constant(text)) return expressions_.constant(*fixed);
  throw unknown_name(text);
}

std::vector<Argument> TextParser::arguments(Signature& used) {
  std::vector<Argument> values;
  if (tokens_.next() != "[" && tokens_.next() != "(") return values;
  const bool are_indices = tokens_.take() == "[";
  do {
    if (const std::string_view text = label(are_indices); !text.empty()) {
      reading_.budget.spend(text.size(), formula_.place);
      values.push_back({.label = text});
      used.indices.emplace_back(text);
      continue;
    }
    const StepId id =
        are_indices ? expressions_.constant(static_cast<double>(whole_number(true))) : either();
    const Step& step = expressions_[id];
    values.push_back({id});
    used.indices.push_back(step.operation == Operation::constant ? fmt::to_string(step.constant)
                                                                 : "");
  } while (tokens_.take_if(","));
  if (tokens_.take_if(are_indices ? "]" : ")")) return values;
  throw unexpected(fmt::format("an operator, \",\" or \"{}\"", are_indices ? "]" : ")"));
}

// Takes the next token if it stands for a label. A label stands for itself only as an index, so a
// parameter may have the same name.
std::string_view TextParser::label(bool is_index) {
  const std::string_view name = tokens_.next();
  Tokens after = tokens_;
  after.take();
  if (after.next() != "," && after.next() != "]" && after.next() != ")") return {};
  const auto& of_part = reading_.bindings.labels;
  std::string_view text;
  if (const Argument* argument = local(name)) {
    text = argument->label;
  } else if (const auto found = of_part.find(name); found != of_part.end()) {
    text = found->second;
  } else if (is_index && is_formula_name(name) && reading_.vocabulary.is_label(name)) {
    text = name;
  }
  if (!text.empty()) tokens_ = after;
  return text;
}

StepId TextParser::defined(std::string_view name) {
  const std::string_view first = name;
  Signature used = {std::string(name)};
  const std::vector<Argument> values = arguments(used);
  const std::vector<Definition>& all = reading_.vocabulary.definitions.find(name)->second;
  reading_.budget.spend(all.size() * values.size(), formula_.place);
  ClosestMatch match(reading_.vocabulary, used);
  for (const Definition& definition : all) {
    match.offer(definition.signature, definition.formula.place);
  }
  if (!match.position()) {
    throw error(fmt::format("has \"{:.40}\", which matches no definition; there is \"{}\"",
                            text_since(first), all.front().signature.text()));
  }
  const Definition& definition = all[*match.position()];
  NamedArguments named;
  for (std::size_t i = 0; i < values.size(); ++i) {
    named.emplace_back(definition.signature.indices[i], values[i]);
  }
  return read_once(definition.formula, std::move(named));
}

StepId TextParser::term(std::string_view name) {
  if (reading_.is_in_term)
    throw error(fmt::format("uses \"{}\", but variations cannot nest", name));
  reading_.is_in_term = true;
  const StepId result = read_once(*scope_.terms.at(name), {});
  reading_.is_in_term = false;
  return result;
}

StepId TextParser::read_once(const FormulaText& formula, NamedArguments locals) {
  auto key = std::pair(&formula, std::move(locals));
  if (const auto found = reading_.known.find(key); found != reading_.known.end()) {
    return found->second;
  }
  const StepId result = TextParser(formula, reading_, key.second).whole();
  reading_.known.emplace(std::move(key), result);
  return result;
}

// After "model": (x = 3, ...), or [series](x = 3, ...).
StepId TextParser::model_at_point() {
  const Piece& piece = piece_of_model();
  Reading inner = {scope_,       reading_.vocabulary, *piece.bindings,
                   expressions_, reading_.budget,     reading_.depth};
  inner.point.emplace();
  expect("(");
  while (!tokens_.take_if(")")) {
    if (!inner.point->empty() && !tokens_.take_if(",")) {
      throw unexpected("an operator, \",\" or \")\"");
    }
    const std::string_view variable = tokens_.next();
    if (std::ranges::count(scope_.model_variables, variable) == 0) {
      throw unexpected(fmt::format("a variable ({}) with \"=\" and its value",
                                   fmt::join(scope_.model_variables, ", ")));
    }
    tokens_.take();
    expect("=");
    if (!inner.point->emplace(variable, either()).second) {
      throw error(fmt::format("gives \"{}\" twice in model(...)", variable));
    }
  }
  return TextParser(*piece.formula, inner).whole();
}

const Piece& TextParser::piece_of_model() {
  std::string_view series;
  if (tokens_.take_if("[")) {
    // A series' name is free text.
    const std::string_view first = tokens_.next();
    skip_to("]");
    series = text_since(first);
    expect("]");
  } else if (scope_.model.size() == 1) {
    return scope_.model.front();
  }
  std::vector<std::string> names;
  for (const Piece& piece : scope_.model) {
    if (piece.series_name == series) return piece;
    names.emplace_back(piece.series_name);
  }
  throw error(fmt::format("must name one of the model's series, as in model[{}](...); they are {}",
                          names.front(), some_of(names, MOST_NAMES_SHOWN)));
}

InputError TextParser::unknown_name(std::string_view name) const {
  const std::vector<std::string> parameters(scope_.parameters.begin(), scope_.parameters.end());
  std::vector<std::string> known;
  if (!parameters.empty()) {
    known.push_back("the parameters here, which are the keys of priors, are " +
                    some_of(parameters, MOST_NAMES_SHOWN));
  }
  if (!scope_.variables.empty()) {
    known.push_back(fmt::format("the variables are {}", fmt::join(scope_.variables, ", ")));
  }
  if (known.empty()) known.emplace_back("only constants may stand here");
  return error(fmt::format("has the unknown name \"{}\"; {}", name, fmt::join(known, ", and ")));
}

}  // namespace abic::average
