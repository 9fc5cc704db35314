// A number with its error, as physicists type it.
#pragma once

#include <optional>
#include <string_view>

#include "abic/io/base/job_value.h"

namespace abic::io {

struct UncertainNumber {
  double mean = 0;
  // Finite and not negative.
  double sd = 0;
};

// From "0.5(5)", where the brackets count in the last digit; from "1.2(1.0)", where they have a
// point of their own; or from "0.5 +- 0.5", also with ± or +/-. A power of ten scales both numbers
// in "1.0(1)e-3" and "(1.0 +- 0.1)e-3". Any other text gives nothing.
std::optional<UncertainNumber> parse_uncertain_number(std::string_view text);

// From such text, or from [mean, width].
UncertainNumber read_uncertain_number(const JobValue& value);

}  // namespace abic::io
