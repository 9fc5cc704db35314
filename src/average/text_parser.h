// The parser behind parse_formula(), by recursive descent.
#pragma once

#include <compare>

#include "abic/core/error.h"
#include "average/tokens.h"

namespace abic::average {

// The value of an index or an argument: a label, or else a step.
struct Argument {
  StepId step = 0;
  std::string_view label = {};

  std::strong_ordering operator<=>(const Argument&) const = default;
};

// A later entry hides an earlier one of the same name.
using NamedArguments = std::vector<std::pair<std::string_view, Argument>>;

// What a formula shares with the definitions and the terms that it uses.
struct Reading {
  const Scope& scope;
  const Vocabulary& vocabulary;
  const Bindings& bindings;
  Expressions& expressions;
  ExpansionBudget& budget;
  int depth = 0;
  // Within model(...), the values that it gives to the variables.
  std::optional<std::map<std::string_view, StepId>> point = {};
  bool is_in_term = false;
  // The terms and the definitions that have been read, with their arguments.
  std::map<std::pair<const FormulaText*, NamedArguments>, StepId> known = {};
};

// Reads one text.
class TextParser {
 public:
  TextParser(const FormulaText& formula, Reading& reading, NamedArguments locals = {});

  StepId whole();

 private:
  // parser.cpp has the grammar, with one function for each level of precedence.
  StepId either();
  StepId both();
  StepId comparison();
  StepId compare(std::string_view sign, StepId left, StepId right);
  StepId is_false(StepId value);
  StepId sum();
  StepId product();
  StepId signed_power();
  StepId operand();
  StepId bracketed();
  StepId sum_over_indices();
  void add_terms(const Tokens& term, StepId& total);
  std::int64_t whole_number(bool is_index);
  // Goes on to the next `token` that is outside all further brackets.
  void skip_to(std::string_view token);
  void expect(std::string_view token);
  void descend();

  // parser_names.cpp says what a name stands for.
  StepId value_of(std::string_view name);
  std::optional<StepId> parameter(std::string_view name);
  std::optional<double> constant(std::string_view name) const;
  const Argument* local(std::string_view name) const;
  StepId call(std::string_view name);
  StepId indexed(std::string_view name);
  // Reads a list in brackets, and adds to `used` what patterns are to match.
  std::vector<Argument> arguments(Signature& used);
  std::string_view label(bool is_index);
  StepId defined(std::string_view name);
  StepId term(std::string_view name);
  StepId read_once(const FormulaText& formula, NamedArguments locals);
  StepId model_at_point();
  const Piece& piece_of_model();

  // The text from the token `first` to the one before the next.
  std::string_view text_since(std::string_view first) const;
  InputError error(std::string_view cause) const;
  InputError unexpected(std::string_view expected) const;
  InputError unknown_name(std::string_view name) const;

  const FormulaText& formula_;
  Reading& reading_;
  const Scope& scope_;
  Expressions& expressions_;
  Tokens tokens_;
  // The definition's arguments, and the indices of the sums that are open.
  NamedArguments locals_;
};

}  // namespace abic::average
