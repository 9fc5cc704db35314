#include "abic/core/error.h"

namespace abic {
namespace {

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ": " + second;
}

}  // namespace

InputError::InputError(Fields fields)
    : std::runtime_error(joined(fields.place, fields.cause)), fields_(std::move(fields)) {}

InputError InputError::within(const std::string& outer) const {
  return InputError(Fields{joined(outer, place()), cause()});
}

std::string file_line(std::string_view file, std::int64_t line) {
  return fmt::format("{}:{}", file, line);
}

}  // namespace abic
