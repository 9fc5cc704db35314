#include "abic/cli/print.h"

#include <fmt/format.h>

#include <cstdio>

#include "abic/io/base/document_forms.h"
#include "abic/io/base/summary.h"

namespace abic::cli {

void print_results(const Arguments& arguments, const io::View& results,
                   std::string (*summarise)(const io::View&)) {
  if (arguments.has("json")) return print_document(results);
  print_text(summarise(results));
}

void print_document(const io::View& results) {
  io::write_json(results, print_text);
  print_text("\n");
}

void print_text(std::string_view text) {
  fmt::print("{}", text);
}

void print_note(std::string_view text) {
  std::fflush(stdout);
  std::fputs(fmt::format("abic: {}\n", io::harmless(text)).c_str(), stderr);
}

}  // namespace abic::cli
