#include "abic/average/parser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>

#include "abic/average/math_functions.h"
#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/text.h"

namespace abic::average {
namespace {

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

// Letters beyond ASCII count, so that a name may be Greek.
bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
         (letter & 0x80) != 0;
}

bool begins_number(char letter) {
  return is_digit(letter) || letter == '.';
}

// Splits a formula into names, numbers and signs. The token after the last is empty.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(trimmed(text)) { take(); }

  std::string_view next() const { return next_; }

  std::string_view take() {
    const std::string_view taken = next_;
    next_ = rest_.substr(0, token_length());
    rest_ = trimmed(rest_.substr(next_.size()));
    return taken;
  }

  bool take_if(std::string_view token) {
    if (next_ != token) return false;
    take();
    return true;
  }

 private:
  // Letters that follow a number belong to it, so that 2x is one bad token.
  std::size_t token_length() const {
    if (rest_.starts_with("**")) return 2;
    if (rest_.empty() || !(is_letter(rest_[0]) || begins_number(rest_[0]))) return 1;
    const auto continues = [&](std::size_t at) {
      const char letter = rest_[at];
      const bool signs_exponent =
          (letter == '+' || letter == '-') && (rest_[at - 1] == 'e' || rest_[at - 1] == 'E');
      return is_letter(letter) || is_digit(letter) ||
             (begins_number(rest_[0]) && (letter == '.' || signs_exponent));
    };
    std::size_t length = 1;
    while (length < rest_.size() && continues(length)) ++length;
    return length;
  }

  std::string_view rest_;
  std::string_view next_;
};

// By recursive descent, with one function for each level of precedence.
class Parser {
 public:
  Parser(const FormulaText& formula, const Scope& scope, Expressions& expressions, bool is_term)
      : formula_(formula),
        scope_(scope),
        expressions_(expressions),
        tokens_(formula.text),
        is_term_(is_term) {}

  StepId whole() {
    const StepId result = sum();
    if (!tokens_.next().empty()) throw unexpected("an operator");
    return result;
  }

 private:
  StepId sum() {
    StepId result = product();
    while (tokens_.next() == "+" || tokens_.next() == "-") {
      const bool adds = tokens_.take() == "+";
      const StepId next = product();
      result = adds ? expressions_.add(result, next) : expressions_.subtract(result, next);
    }
    return result;
  }

  StepId product() {
    StepId result = signed_power();
    while (tokens_.next() == "*" || tokens_.next() == "/") {
      const bool multiplies = tokens_.take() == "*";
      const StepId next = signed_power();
      result = multiplies ? expressions_.multiply(result, next) : expressions_.divide(result, next);
    }
    return result;
  }

  // Every kind of nesting passes through here.
  StepId signed_power() {
    if (depth_++ > limits::FORMULA_DEPTH) {
      throw error(fmt::format("is nested more than {} deep", limits::FORMULA_DEPTH));
    }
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
    --depth_;
    return result;
  }

  StepId operand() {
    if (tokens_.take_if("(")) return bracketed();
    if (is_formula_name(tokens_.next())) {
      const std::string_view name = tokens_.take();
      return tokens_.take_if("(") ? call(name) : value_of(name);
    }
    const std::optional<double> number = parse_number(tokens_.next());
    if (!number) throw unexpected("a number, a name or \"(\"");
    tokens_.take();
    return expressions_.constant(*number);
  }

  StepId bracketed() {
    const StepId result = sum();
    if (!tokens_.take_if(")")) throw unexpected("an operator or \")\"");
    return result;
  }

  StepId call(std::string_view written) {
    std::string name = lower_case(written);
    // NumPy's arccosh is our acosh.
    if (name.starts_with("arc")) name.erase(1, 2);
    if (std::ranges::count(math_functions(), name, &MathFunction::name) == 0) {
      std::vector<std::string_view> known;
      for (const MathFunction& function : math_functions()) known.push_back(function.name);
      throw error(fmt::format("has the unknown function \"{}\"; the functions are {}", written,
                              fmt::join(known, ", ")));
    }
    return expressions_.call(name, bracketed());
  }

  StepId value_of(std::string_view name) {
    const auto& parameters = scope_.parameters;
    const auto& variables = scope_.variables;
    if (const auto found = std::ranges::find(parameters, name); found != parameters.end()) {
      return expressions_.input(Operation::parameter, found - parameters.begin());
    }
    if (const auto found = std::ranges::find(variables, name); found != variables.end()) {
      return expressions_.input(Operation::variable, found - variables.begin());
    }
    if (scope_.constants != nullptr && scope_.constants->contains(name)) {
      return expressions_.constant(scope_.constants->find(name)->second);
    }
    if (scope_.terms.contains(name)) return term(name);
    if (name == "pi") return expressions_.constant(std::numbers::pi);
    throw error(fmt::format(
        "has the unknown name \"{}\"; the parameters here, which are the keys of priors, are {}{}",
        name, parameters.empty() ? "none" : fmt::to_string(fmt::join(parameters, ", ")),
        variables.empty() ? ""
                          : fmt::format(", and the variables are {}", fmt::join(variables, ", "))));
  }

  StepId term(std::string_view name) {
    if (is_term_) throw error(fmt::format("uses \"{}\", but variations cannot nest", name));
    const auto [known, is_new] = terms_.try_emplace(name);
    if (is_new) known->second = Parser(*scope_.terms.at(name), scope_, expressions_, true).whole();
    return known->second;
  }

  InputError error(std::string_view cause) const {
    return InputError::at(formula_.place, "the formula {}", cause);
  }

  InputError unexpected(std::string_view expected) const {
    if (tokens_.next().empty()) return error(fmt::format("ends where {} must come", expected));
    return error(fmt::format("has \"{:.40}\" at character {}, where {} must come", tokens_.next(),
                             tokens_.next().data() - formula_.text.data() + 1, expected));
  }

  const FormulaText& formula_;
  const Scope& scope_;
  Expressions& expressions_;
  Tokens tokens_;
  bool is_term_;
  int depth_ = 0;
  std::map<std::string_view, StepId> terms_;
};

}  // namespace

StepId parse_formula(const FormulaText& formula, const Scope& scope, Expressions& expressions) {
  return Parser(formula, scope, expressions, false).whole();
}

bool is_formula_name(std::string_view text) {
  return !text.empty() && is_letter(text.front()) &&
         std::ranges::all_of(text, [](char next) { return is_letter(next) || is_digit(next); });
}

std::set<std::string_view> names_in(std::string_view formula) {
  std::set<std::string_view> names;
  for (Tokens tokens(formula); !tokens.next().empty();) {
    const std::string_view token = tokens.take();
    if (is_formula_name(token) && tokens.next() != "(") names.insert(token);
  }
  return names;
}

}  // namespace abic::average
