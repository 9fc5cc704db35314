// The MATLAB text in which Serpent writes its results: assignments of numbers and of arrays.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/nuclear_text.h"

namespace abic::io {

// Finds each "NAME = number;" and "NAME = [...];", and reads a value only when it is asked for.
// Other assignments, such as those that reshape an array, are passed over.
class MatlabText {
 public:
  // `text` must outlive it.
  MatlabText(std::string_view text, const std::string& file);

  // The variables' names, in the file's order.
  const std::vector<std::string_view>& names() const { return names_; }
  bool has(std::string_view name) const { return values_.contains(name); }

  // Throws InputError if the file gives the variable twice, as two runs in one file do.
  void require_once(std::string_view name) const;
  int positive_integer(std::string_view name) const;
  // An array's numbers, which may be Inf or NaN. Room is made for the `expected` count.
  std::vector<double> numbers(std::string_view name, double expected) const;
  // An array's quoted texts, without their padding.
  std::vector<std::string> texts(std::string_view name) const;

  // An error to throw, at the variable's line or, if it is absent, at the file's end.
  InputError error(std::string_view name, std::string_view cause) const;

 private:
  void keep(std::string_view name, std::string_view value);
  std::string_view value_of(std::string_view name) const;

  TextCursor text_;
  std::vector<std::string_view> names_;
  // A variable's values come in the file's order.
  std::multimap<std::string_view, std::string_view> values_;
};

}  // namespace abic::io
