#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace abic {

// Something the user can mend: a file, a key or an option. The program ends with status 2.
// The message names the file, the place and the cause.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The machine or a library let us down, as with a full disk. The program ends with status 1.
class RunError : public std::runtime_error {
 public:
  template <class... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Runs `work`, and puts `place` before the message of an InputError that it throws. This lets a
// part that knows no files be the one that finds the fault.
template <class Work>
auto with_place(std::string_view place, Work&& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", place, error.what());
  }
}

}  // namespace abic
