#include "abic/average/parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "average/text_parser.h"

namespace abic::average {
namespace {

// Products of an index with a length in bytes stay in range.
constexpr double LARGEST_INDEX = 1e9;

bool is_comparison(std::string_view token) {
  return token == "<" || token == "<=" || token == ">" || token == ">=" || token == "==" ||
         token == "!=";
}

}  // namespace

TextParser::TextParser(const FormulaText& formula, Reading& reading, NamedArguments locals)
    : formula_(formula),
      reading_(reading),
      scope_(reading.scope),
      expressions_(reading.expressions),
      tokens_(formula.text),
      locals_(std::move(locals)) {}

StepId TextParser::whole() {
  reading_.budget.spend(formula_.text.size(), formula_.place);
  const StepId result = either();
  if (!tokens_.next().empty()) throw unexpected("an operator");
  return result;
}

StepId TextParser::either() {
  StepId result = both();
  while (tokens_.take_if("or")) {
    const StepId next = is_false(both());
    result = is_false(expressions_.multiply(is_false(result), next));
  }
  return result;
}

StepId TextParser::both() {
  StepId result = comparison();
  while (tokens_.take_if("and")) {
    const StepId next = is_false(comparison());
    result = is_false(expressions_.add(is_false(result), next));
  }
  return result;
}

// As in Python, a < b < c is a < b and b < c.
StepId TextParser::comparison() {
  StepId left = sum();
  if (!is_comparison(tokens_.next())) return left;
  StepId result = Expressions::ONE;
  while (is_comparison(tokens_.next())) {
    const std::string_view sign = tokens_.take();
    const StepId right = sum();
    result = expressions_.multiply(result, compare(sign, left, right));
    left = right;
  }
  return result;
}

StepId TextParser::compare(std::string_view sign, StepId left, StepId right) {
  if (sign.starts_with('<')) std::swap(left, right);
  const StepId excess = expressions_.subtract(left, right);
  const StepId is_equal = is_false(excess);
  if (sign == "==") return is_equal;
  if (sign == "!=") return is_false(is_equal);
  const StepId is_above =
      is_false(expressions_.subtract(expressions_.call("sign", excess), Expressions::ONE));
  return sign.ends_with('=') ? expressions_.add(is_above, is_equal) : is_above;
}

StepId TextParser::is_false(StepId value) {
  if (expressions_[value].uses_inputs) {
    throw error("has a condition on a parameter, which would make χ² jump");
  }
  return expressions_.is_zero(value);
}

StepId TextParser::sum() {
  StepId result = product();
  while (tokens_.next() == "+" || tokens_.next() == "-") {
    const bool adds = tokens_.take() == "+";
    const StepId next = product();
    result = adds ? expressions_.add(result, next) : expressions_.subtract(result, next);
  }
  return result;
}

StepId TextParser::product() {
  StepId result = signed_power();
  while (tokens_.next() == "*" || tokens_.next() == "/") {
    const bool multiplies = tokens_.take() == "*";
    const StepId next = signed_power();
    result = multiplies ? expressions_.multiply(result, next) : expressions_.divide(result, next);
  }
  return result;
}

// Every kind of nesting passes through here, but for the further `for`s of a sum.
StepId TextParser::signed_power() {
  descend();
  StepId result = 0;
  if (tokens_.take_if("-")) {
    result = expressions_.negate(signed_power());
  } else if (tokens_.take_if("+")) {
    result = signed_power();
  } else {
    result = operand();
    if (tokens_.take_if("^") || tokens_.take_if("**")) {
      result = expressions_.power(result, signed_power());
    }
  }
  --reading_.depth;
  return result;
}

StepId TextParser::operand() {
  if (tokens_.next() == "(") return bracketed();
  if (is_formula_name(tokens_.next())) {
    const std::string_view name = tokens_.take();
    if (tokens_.next() != "(" && tokens_.next() != "[") return value_of(name);
    if (reading_.vocabulary.definitions.contains(name)) return defined(name);
    if (name == "model" && !scope_.model.empty()) return model_at_point();
    if (tokens_.next() == "[") return indexed(name);
    return name == "sum" ? sum_over_indices() : call(name);
  }
  const std::optional<double> number = parse_number(tokens_.next());
  if (!number) throw unexpected("a number, a name or \"(\"");
  tokens_.take();
  return expressions_.constant(*number);
}

StepId TextParser::bracketed() {
  expect("(");
  const StepId result = either();
  if (!tokens_.take_if(")")) throw unexpected("an operator or \")\"");
  return result;
}

// (term for i in range(...) for j in range(...)). The term is read anew for each value of the
// indices.
StepId TextParser::sum_over_indices() {
  expect("(");
  const Tokens term = tokens_;
  skip_to("for");
  if (tokens_.next() != "for") throw unexpected("\"for n in range(...)\"");
  const Tokens ranges = tokens_;
  StepId total = Expressions::ZERO;
  add_terms(term, total);
  tokens_ = ranges;
  skip_to(")");
  expect(")");
  return total;
}

void TextParser::add_terms(const Tokens& term, StepId& total) {
  if (!tokens_.take_if("for")) {
    if (tokens_.next() != ")") throw unexpected("\"for\" or \")\"");
    tokens_ = term;
    total = expressions_.add(total, either());
    if (tokens_.next() != "for") throw unexpected("an operator or \"for\"");
    return;
  }
  if (!is_formula_name(tokens_.next())) throw unexpected("the name of an index");
  const std::string_view index = tokens_.take();
  if (constant(index)) throw error(fmt::format("sums over \"{}\", which is a constant", index));
  for (const char* word : {"in", "range", "("}) expect(word);
  std::int64_t first = 0, end = whole_number(false);
  if (tokens_.take_if(",")) first = std::exchange(end, whole_number(false));
  expect(")");
  const Tokens further = tokens_;
  skip_to(")");
  const std::size_t length = text_since(term.next()).size();
  reading_.budget.spend(std::max<std::int64_t>(1, end - first) * length, formula_.place);

  descend();
  for (std::int64_t value = first; value < end; ++value) {
    locals_.emplace_back(index, Argument{expressions_.constant(static_cast<double>(value))});
    tokens_ = further;
    add_terms(term, total);
    locals_.pop_back();
  }
  --reading_.depth;
}

std::int64_t TextParser::whole_number(bool is_index) {
  const std::string_view first = tokens_.next();
  const Step step = expressions_[either()];
  const bool is_constant = step.operation == Operation::constant;
  const double value = step.constant, least = is_index ? 0 : -LARGEST_INDEX;
  if (is_constant && value == std::round(value) && value >= least && value <= LARGEST_INDEX) {
    return static_cast<std::int64_t>(value);
  }
  throw error(fmt::format(
      "has \"{:.40}\" at character {}, which {}, where a whole number from {:g} to {:g} must come",
      text_since(first), first.data() - formula_.text.data() + 1,
      is_constant ? fmt::format("is {}", value) : "is not made of constants and indices", least,
      LARGEST_INDEX));
}

void TextParser::skip_to(std::string_view token) {
  for (int open = 0; !tokens_.next().empty(); tokens_.take()) {
    const std::string_view next = tokens_.next();
    const bool closes = next == ")" || next == "]";
    if (open == 0 && (next == token || closes)) return;
    if (closes) --open;
    if (next == "(" || next == "[") ++open;
  }
}

void TextParser::expect(std::string_view token) {
  if (!tokens_.take_if(token)) throw unexpected(fmt::format("\"{}\"", token));
}

void TextParser::descend() {
  if (reading_.depth++ <= limits::FORMULA_DEPTH) return;
  throw error(fmt::format(
      "is nested more than {} deep{}", limits::FORMULA_DEPTH,
      reading_.vocabulary.definitions.empty() ? "" : ", or a definition uses itself without end"));
}

std::string_view TextParser::text_since(std::string_view first) const {
  return trimmed({first.data(), tokens_.next().data()});
}

InputError TextParser::error(std::string_view cause) const {
  return InputError::at(formula_.place, "the formula {}", cause);
}

InputError TextParser::unexpected(std::string_view expected) const {
  if (tokens_.next().empty()) return error(fmt::format("ends where {} must come", expected));
  return error(fmt::format("has \"{:.40}\" at character {}, where {} must come", tokens_.next(),
                           tokens_.next().data() - formula_.text.data() + 1, expected));
}

StepId parse_formula(const FormulaText& formula, const Scope& scope, Expressions& expressions,
                     const Bindings* bindings) {
  const Vocabulary no_vocabulary;
  const Bindings no_bindings;
  ExpansionBudget own_budget;
  Reading reading = {scope, scope.vocabulary != nullptr ? *scope.vocabulary : no_vocabulary,
                     bindings != nullptr ? *bindings : no_bindings, expressions,
                     scope.budget != nullptr ? *scope.budget : own_budget};
  return with_default_place(formula.place, [&] { return TextParser(formula, reading).whole(); });
}

}  // namespace abic::average
