// The samples of an average, in each format that holds them.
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
};

enum class ComplexPart { real, imaginary };

// Complex samples need a `part`.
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

// The dataset may go unnamed if it is the file's only member. Where `is_complex`, a third axis of
// two may hold the real and the imaginary parts.
StoredSamples read_hdf5_samples(const std::filesystem::path& path,
                                const std::optional<std::string>& dataset, bool is_complex);

// One array gives one series, with this `name`, and so does a table of columns that are named by
// their x. Any other table of arrays gives a series for each of its names.
std::vector<StoredSamples> samples_in_arrays(const JobValue& value, const std::string& name);

}  // namespace abic::io
