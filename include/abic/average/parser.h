// Formulas as Python writes them, with ^ beside ** for a power. Sums and definitions are written
// out as they are read, so the result is plain arithmetic.
#pragma once

#include <set>
#include <span>

#include "abic/average/expressions.h"
#include "abic/average/vocabulary.h"

namespace abic::average {

class Substitutions;

// The formula of one series of points.
struct Piece {
  const FormulaText* formula = nullptr;
  std::ptrdiff_t series = 0;
  const Bindings* bindings = nullptr;
  std::string_view series_name = {};
};

// The names in formulas that their scope does not have.
struct UnknownNames {
  std::set<std::string, std::less<>> plain;
  // Each with the place of a formula that has it.
  std::map<Signature, std::string> indexed;
};

// What the names in a formula stand for. Beside these there is pi.
struct Scope {
  std::span<const std::string> variables = {};
  // An indexed parameter is named as by Signature::text().
  std::vector<std::string_view> parameters = {};
  const Constants* constants = nullptr;
  // The names that stand for another formula, in brackets, which may not use a term itself.
  std::map<std::string_view, const FormulaText*> terms = {};
  const Vocabulary* vocabulary = nullptr;
  // The parameters whose logarithms are fitted.
  std::set<std::string_view> log_normal = {};
  // What an observable's model(x = 3) stands for.
  std::span<const Piece> model = {};
  std::span<const std::string> model_variables = {};
  // If it is given, an unknown name is noted here and is no fault. The result then has no meaning.
  UnknownNames* unknown = nullptr;
  // Without one, each formula has a budget of its own.
  ExpansionBudget* budget = nullptr;
  // What stands for the parameters and the variables, if not they themselves.
  const Substitutions* substitutions = nullptr;
};

// Throws InputError for bad syntax, an unknown name, or a formula that is above a limit.
StepId parse_formula(const FormulaText& formula, const Scope& scope, Expressions& expressions,
                     const Bindings* bindings = nullptr);

bool is_formula_name(std::string_view text);
// Whether a definition may not have this name, since "name(" has a meaning already.
bool is_function_name(std::string_view name);

// The names in a formula's own text, with or without those before "(".
enum class Calls { left_out, included };
std::set<std::string_view> names_in(std::string_view formula, Calls calls = Calls::left_out);

}  // namespace abic::average
