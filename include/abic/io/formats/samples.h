// The samples of an average as tables of text hold them. Arrays are in sample_arrays.h.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/average/data.h"
#include "abic/io/base/number_table.h"

namespace abic::io {

// One series as it is stored, with one sample to a row. It may be complex, and have gaps.
struct StoredSamples {
  std::string name;
  // The file with its tag or dataset, or the array, to begin a message.
  std::string place;
  NumberTable table;
  // It is empty unless the file or the job gives x.
  Vector x = {};
  // These three are as in Series, where the file gives them.
  std::vector<Index> replicas = {};
  std::vector<Index> configurations = {};
  std::string ensemble = {};
};

enum class ComplexPart { real, imaginary };

// Complex samples need a `part`. Without values, x counts from 0.
average::Series series_of(StoredSamples stored, std::optional<ComplexPart> part);

// A table of text whose first row holds x. If the job gives `x`, the table may lack that row. Names
// in a first column are passed over. What the user should know goes to `notes`, here and below.
StoredSamples parse_sample_table(const std::string& text, const std::filesystem::path& path,
                                 const Vector& x, std::vector<std::string>& notes);

// Whether the text is in gvar's format, with a tag and one sample on each line.
bool is_gvar_dataset(std::string_view text);
// One series for each tag, in the file's order.
std::vector<StoredSamples> parse_gvar_dataset(std::string_view text, const std::string& file,
                                              std::vector<std::string>& notes);

// Whether the value is a table of columns that are named by their x, as a data frame may be.
bool is_table_of_samples(const JobValue& value);
StoredSamples samples_in_columns(const JobValue& table);

}  // namespace abic::io
