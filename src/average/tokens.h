#pragma once

#include <string_view>

#include "abic/average/parser.h"

namespace abic::average {

// Splits a formula into names, numbers and signs. The token after the last is empty. A copy goes on
// from the same place.
class Tokens {
 public:
  explicit Tokens(std::string_view text);

  // It is a part of the text, which gives its position.
  std::string_view next() const { return next_; }
  std::string_view take();
  bool take_if(std::string_view token);

 private:
  std::size_t token_length() const;

  std::string_view rest_;
  std::string_view next_;
};

}  // namespace abic::average
