#pragma once

// The migration of files with format_version 1. All that is known of that format is here, and none
// of it may change: the texts that look like messages are keys in users' files.

#include <optional>
#include <string>
#include <vector>

#include "abic/io/store/run_identity.h"

namespace abic::io::format_1 {

// As io::first_difference. Format 1 holds checksums of texts, which this makes from the values.
std::optional<std::string> first_difference(const Hdf5Group& stored, const RunIdentity& identity);

// Whether a run of this command could have had blocks of this size.
bool is_block_size(const std::string& command, Index size);

// Workload::histogram_ranges(), from the edges among the results of a study.
std::vector<double> histogram_ranges(const Hdf5Group& file);

// As io::read_document. Format 1 does not mark its lists, their padding or its booleans.
Document read_document(const Hdf5Group& file, const std::string& command);

}  // namespace abic::io::format_1
