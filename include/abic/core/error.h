#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace abic {

// Something the user can mend: a file, a key or an option. The program ends with status 2.
class InputError : public std::runtime_error {
 public:
  // For a part that knows no files. Its caller adds the place.
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> cause, Args&&... args)
      : InputError(Fields{"", fmt::format(cause, std::forward<Args>(args)...)}) {}

  template <class... Args>
  static InputError at(std::string place, fmt::format_string<Args...> cause, Args&&... args) {
    return InputError(Fields{std::move(place), fmt::format(cause, std::forward<Args>(args)...)});
  }

  // The file with its line or dataset, as in "job.toml:12". It is empty if none is known.
  const std::string& place() const { return fields_.place; }
  const std::string& cause() const { return fields_.cause; }

  // The same error, with `outer` before any place that it has.
  InputError within(const std::string& outer) const;

 private:
  struct Fields {
    std::string place;
    std::string cause;
  };
  explicit InputError(Fields fields);

  Fields fields_;
};

// The machine or a library let us down, as with a full disk. The program ends with status 1.
class RunError : public std::runtime_error {
 public:
  template <class... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The place "table.csv:12".
std::string file_line(std::string_view file, std::int64_t line);

// Runs `work`, and puts `place` before the place of an InputError that it throws.
template <class Work>
auto with_place(const std::string& place, Work&& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw error.within(place);
  }
}

// The same, but an error that has a place already keeps it alone.
template <class Work>
auto with_default_place(const std::string& place, Work&& work) {
  try {
    return work();
  } catch (const InputError& error) {
    if (!error.place().empty()) throw;
    throw error.within(place);
  }
}

}  // namespace abic
