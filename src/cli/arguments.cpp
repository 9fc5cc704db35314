#include "abic/cli/arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/program_options.hpp>
#include <charconv>
#include <sstream>

#include "abic/cli/command.h"
#include "abic/core/error.h"
#include "abic/core/text.h"

namespace abic::cli {
namespace po = boost::program_options;
namespace {

const std::string OPERAND = "operand";

po::options_description options_of(const Command& command) {
  po::options_description description("Options", 100);
  for (const Option& option : command.options) {
    if (option.value.empty()) {
      description.add_options()(option.name.c_str(), option.help.c_str());
    } else if (option.value.ends_with("...")) {
      description.add_options()(
          option.name.c_str(),
          po::value<std::vector<std::string>>()->multitoken()->value_name(option.value),
          option.help.c_str());
    } else {
      description.add_options()(option.name.c_str(),
                                po::value<std::string>()->value_name(option.value),
                                option.help.c_str());
    }
  }
  description.add_options()("help,h", "print this help");
  return description;
}

InputError usage_error(const Command& command, std::string_view cause) {
  return InputError("{}; see abic {} --help", cause, command.name);
}

}  // namespace

Arguments::Arguments(const Command& command, const std::vector<std::string>& words)
    : command_(command) {
  const po::options_description description = options_of(command);
  std::vector<po::option> parsed;
  try {
    // An abbreviation that works today would become ambiguous with tomorrow's options.
    const int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
    parsed = po::command_line_parser(words).options(description).style(style).run().options;
  } catch (const po::error& error) {
    throw usage_error(command, error.what());
  }
  for (const po::option& option : parsed) {
    const std::string value = option.value.empty() ? "" : option.value.front();
    if (option.position_key >= (command.operand.empty() ? 0 : 1)) {
      throw usage_error(command, fmt::format("unexpected argument \"{}\"", value));
    }
    if (option.string_key == SET_OPTION.name) {
      settings_.push_back(value);
    } else if (option.position_key < 0 &&
               description.find(option.string_key, false).semantic()->max_tokens() > 1) {
      std::vector<std::string>& list = lists_[option.string_key];
      list.insert(list.end(), option.value.begin(), option.value.end());
    } else if (!values_.emplace(option.position_key == 0 ? OPERAND : option.string_key, value)
                    .second) {
      throw usage_error(command, fmt::format("--{} is given twice", option.string_key));
    }
  }
}

std::optional<std::filesystem::path> Arguments::operand() const {
  return text(OPERAND);
}

std::filesystem::path Arguments::required_operand() const {
  if (!has(OPERAND)) throw usage_error(command_, command_.operand + " is missing");
  return *operand();
}

std::optional<std::string> Arguments::text(const std::string& option) const {
  return has(option) ? std::optional(values_.at(option)) : std::nullopt;
}

std::string Arguments::required_text(const std::string& option) const {
  if (!has(option)) throw usage_error(command_, fmt::format("--{} is missing", option));
  return values_.at(option);
}

std::optional<std::size_t> Arguments::choice(const std::string& option,
                                             const std::vector<std::string_view>& choices) const {
  if (!has(option)) return std::nullopt;
  const auto found = std::find(choices.begin(), choices.end(), lower_case(*text(option)));
  if (found == choices.end()) {
    throw InputError("--{} must be {}, not \"{}\"", option, fmt::join(choices, " or "),
                     *text(option));
  }
  return found - choices.begin();
}

std::optional<double> Arguments::non_negative_number(const std::string& option) const {
  if (!has(option)) return std::nullopt;
  const std::optional<double> number = parse_number(*text(option));
  if (!number || *number < 0) {
    throw InputError("--{} must be a number, zero or more, not \"{}\"", option, *text(option));
  }
  return number;
}

std::optional<std::int64_t> Arguments::integer(const std::string& option, std::int64_t least,
                                               std::int64_t most) const {
  if (!has(option)) return std::nullopt;
  const std::string& word = values_.at(option);
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), whole);
  bool is_whole = error == std::errc() && end == word.data() + word.size();
  if (const std::optional<double> number = parse_number(word);
      !is_whole && number && std::abs(*number) <= 0x1p53) {
    whole = static_cast<std::int64_t>(*number);
    is_whole = static_cast<double>(whole) == *number;
  }
  if (!is_whole || whole < least || whole > most) {
    throw InputError("--{} must be a whole number from {} to {}, not \"{}\"", option, least, most,
                     word);
  }
  return whole;
}

io::JobValue Arguments::job() const {
  const bool is_optional = command_.operand.starts_with('[');
  io::JobValue job =
      is_optional && !has(OPERAND) ? io::JobValue() : io::JobValue::read(required_operand());
  for (const std::string& setting : settings_) job = job.with_setting(setting);
  return job;
}

io::JobValue Arguments::with_text(const std::string& option, const io::JobValue& job) const {
  if (!has(option)) return job;
  const auto source = std::make_shared<io::JobValue::Source>(io::JobValue::Source{"--" + option});
  return job.with(option, io::JobValue(required_text(option), source));
}

io::JobValue Arguments::with_list(const std::string& option, const io::JobValue& job) const {
  if (!lists_.contains(option)) return job;
  const auto source = std::make_shared<io::JobValue::Source>(io::JobValue::Source{"--" + option});
  io::JobValue::List items;
  for (const std::string& word : lists_.at(option)) items.emplace_back(word, source);
  return job.with(option, io::JobValue(std::move(items), source));
}

std::optional<api::Output> Arguments::output() const {
  return has("output") ? std::optional(required_output()) : std::nullopt;
}

api::Output Arguments::required_output() const {
  return {required_text("output"), has("overwrite")};
}

std::string help_text(const Command& command) {
  std::ostringstream options;
  options << options_of(command);
  return fmt::format("Usage: abic {}{}{} [options]\n\n{}.\n\n{}\nExample:\n  {}\n", command.name,
                     command.operand.empty() ? "" : " ", command.operand, command.summary,
                     options.str(), command.example);
}

}  // namespace abic::cli
