// What export reads of an adjustment's results file, in any format, and what is stored for it.
#pragma once

#include <filesystem>
#include <vector>

#include "abic/io/base/hdf5.h"
#include "abic/nuclear/adjusted_covariance.h"

namespace abic::io {

// The group /library of a problem file or a results file. It is absent if the record is empty.
void write_library_record(const Hdf5Group& file, const covariance::LibraryRecord& record);
covariance::LibraryRecord read_library_record(const Hdf5Group& file);

// It writes nothing if g has no columns.
void write_target_sensitivity(const Hdf5Group& file, const Matrix& g);

// These throw InputError unless adjust wrote the file, and it is whole.
nuclear::AdjustedData read_adjusted_data(const std::filesystem::path& path);
// Of the n parameters, `chosen` are those whose columns of H are read. They rise.
nuclear::PosteriorFactors read_posterior_factors(const std::filesystem::path& path, Index n,
                                                 const std::vector<Index>& chosen);
// The files from which the adjustment and its problem were made.
std::vector<std::filesystem::path> read_earlier_inputs(const std::filesystem::path& path);

}  // namespace abic::io
