#pragma once

// Results go to standard output, and everything else to standard error.

#include <string>
#include <string_view>

#include "abic/cli/arguments.h"
#include "abic/io/base/document.h"

namespace abic::cli {

// The JSON under --json, and otherwise the text that `summarise` makes.
void print_results(const Arguments& arguments, const io::View& results,
                   std::string (*summarise)(const io::View&));
void print_document(const io::View& results);
// `text` is that of a Summary, and so holds nothing that could steer a terminal.
void print_text(std::string_view text);
// One line on standard error, after "abic: ".
void print_note(std::string_view text);

}  // namespace abic::cli
