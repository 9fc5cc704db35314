// Prints JSON objects as tables.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "abic/io/base/json.h"

namespace abic::cli {

struct RecordColumn {
  std::string heading;
  std::string key;
  // For a number, as fmt takes it. Empty for text, which comes first and is set to the left.
  std::string format = {};
  // What the number is multiplied by.
  double unit = 1;
};

// A number that is missing or not finite prints as "-".
std::string number_text(const io::Json& value, const std::string& format, double unit = 1);

// After an empty line and the title. It prints nothing if there are no records.
void print_records(const std::string& title, const io::Json& records,
                   const std::vector<RecordColumn>& columns,
                   std::size_t most = std::numeric_limits<std::size_t>::max());

// One line for each member that is a plain value or a list of texts.
void print_facts(const io::Json& object);

}  // namespace abic::cli
