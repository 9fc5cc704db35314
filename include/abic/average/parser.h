// Formulas as Python writes them, with ^ beside ** for a power.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "abic/average/expressions.h"

namespace abic::average {

struct FormulaText {
  std::string text;
  // Where the user wrote it, to begin a message.
  std::string place;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(text, place);
  }
};

using Constants = std::map<std::string, double, std::less<>>;

// What the names in a formula stand for. Beside these there is pi.
struct Scope {
  std::span<const std::string> variables = {};
  std::vector<std::string_view> parameters = {};
  const Constants* constants = nullptr;
  // The names that stand for another formula, in brackets, which may not use a term itself.
  std::map<std::string_view, const FormulaText*> terms = {};
};

// Throws InputError for bad syntax, an unknown name, or nesting beyond limits::FORMULA_DEPTH.
StepId parse_formula(const FormulaText& formula, const Scope& scope, Expressions& expressions);

bool is_formula_name(std::string_view text);
// The names that a formula uses, other than its functions'.
std::set<std::string_view> names_in(std::string_view formula);

}  // namespace abic::average
