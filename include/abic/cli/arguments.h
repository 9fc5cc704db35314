#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abic/api/context.h"
#include "abic/io/base/job_value.h"

namespace abic::cli {

struct Command;

// The words after the command's name. Bad ones throw InputError.
class Arguments {
 public:
  Arguments(const Command& command, const std::vector<std::string>& words);

  // The one argument that is not an option.
  std::optional<std::filesystem::path> operand() const;
  std::filesystem::path required_operand() const;

  bool has(const std::string& option) const { return values_.contains(option); }
  std::optional<std::string> text(const std::string& option) const;
  std::string required_text(const std::string& option) const;
  // The position of the value in `choices`.
  std::optional<std::size_t> choice(const std::string& option,
                                    const std::vector<std::string_view>& choices) const;
  std::optional<double> non_negative_number(const std::string& option) const;
  // It may be written as 1e6.
  std::optional<std::int64_t> integer(const std::string& option, std::int64_t least,
                                      std::int64_t most) const;

  // The operand's job, changed by each --set. Where the operand is optional, it may have no keys.
  io::JobValue job() const;
  // The job with the option's text, if it is given, under the key of the same name.
  io::JobValue with_text(const std::string& option, const io::JobValue& job) const;
  // The same for an option that takes any number of words.
  io::JobValue with_list(const std::string& option, const io::JobValue& job) const;
  // From --output and --overwrite.
  std::optional<api::Output> output() const;
  api::Output required_output() const;

 private:
  const Command& command_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::vector<std::string>> lists_;
  std::vector<std::string> settings_;
};

std::string help_text(const Command& command);

}  // namespace abic::cli
