#pragma once

// Results as text for people: the tables that a command prints, and that Python shows.

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "abic/core/progress.h"
#include "abic/io/base/document.h"

namespace abic::io {

// Control characters are replaced, so that users' names cannot steer a terminal.
std::string harmless(std::string_view text);
// In a format of fmt's. A number that is not finite is "-".
std::string number_text(double value, std::string_view format);
// As "7.21(10)e-06": the uncertainty in the last digits of the value.
std::string with_uncertainty(double value, double uncertainty);
// As "12 s", "3.5 min" or "2.1 h".
std::string duration_text(double seconds);
// As "200 of 1000 samples (20%), 40 a second, 20 s left".
std::string progress_text(const Progress& progress);

// Aligned columns. The first `text_columns` are set to the left, and the rest to the right.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> header, std::size_t text_columns = 1);
  void add_row(std::vector<std::string> cells);
  std::vector<std::string> lines() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::size_t text_columns_;
};

// One column of a table that shows a list of records.
struct RecordColumn {
  std::string heading;
  std::string key;
  // For a number, as fmt takes it. Empty for text, which comes first and is set to the left.
  std::string format = {};
  // What the number is multiplied by.
  double unit = 1;
};

class Summary {
 public:
  void add_line(std::string_view line = "");
  void add_table(const TextTable& table);
  // An empty line, the title and a table of the first `most` records. Nothing if there are none.
  void add_records(const std::string& title, const std::vector<View>& records,
                   const std::vector<RecordColumn>& columns,
                   std::size_t most = std::numeric_limits<std::size_t>::max());
  // One line for each member of a record that is a single value or a list of texts.
  void add_facts(const View& record);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace abic::io
