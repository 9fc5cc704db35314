// Results go to standard output, and everything else to standard error.
#pragma once

#include <string>
#include <vector>

#include "abic/io/base/document.h"
#include "abic/io/base/json.h"

namespace abic::cli {

// Control characters in users' names are replaced, so that they cannot steer a terminal.
void print_line(std::string_view text = "");
void print_json(const io::Json& results);
void print_document(const io::View& results);
// Of a Summary, which is harmless already.
void print_text(std::string_view text);
// One line on standard error, after "abic: ".
void print_note(std::string_view text);

// As "7.21(10)e-06": the uncertainty in the last digits of the value.
std::string with_uncertainty(double value, double uncertainty);
// As "12 s", "3.5 min" or "2.1 h".
std::string duration_text(double seconds);

// Aligned columns. The first `text_columns` are set to the left, and the rest to the right.
class PrintedTable {
 public:
  explicit PrintedTable(std::vector<std::string> header, std::size_t text_columns = 1);

  void add_row(std::vector<std::string> cells);
  void print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::size_t text_columns_;
};

}  // namespace abic::cli
