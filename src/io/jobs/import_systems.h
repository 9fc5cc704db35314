// The part of an import job that names the sensitivity files of experiments and targets. Files that
// are found join the job's inputs, and what the user should know joins its notes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abic/io/formats/benchmark_table.h"
#include "abic/io/jobs/import_job.h"

namespace abic::io {

// An item is a file's name, or a table with the key "file" and these others.
JobValue file_of(const JobValue& item, std::vector<std::string_view> keys);
std::optional<JobValue> option_of(const JobValue& item, std::string_view key);

// The keys that a target has, whether its sensitivities are in a file or a row of a matrix.
inline const std::vector<std::string_view> TARGET_KEYS = {"name", "calculated", "calculated_sd",
                                                          "group", "response"};
void read_target_keys(const JobValue& item, nuclear::TargetSpec& target);
std::vector<nuclear::TargetSpec> read_targets(const std::vector<JobValue>& items, ImportJob& job);

// Whether "experiments" lists sensitivity files, in place of a table.
bool lists_files(const JobValue& value);
std::vector<BenchmarkRow> rows_of_files(const JobValue& source, ImportJob& job);

nuclear::SystemSpec system_in(const SystemFiles& files, const std::string& place, ImportJob& job);

}  // namespace abic::io
