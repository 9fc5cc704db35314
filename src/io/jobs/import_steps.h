// The parts of import_problem.
#pragma once

#include "abic/io/formats/benchmark_table.h"
#include "abic/io/jobs/import_job.h"

namespace abic::io {

// The path that `value` gives, which becomes one of the import's inputs.
std::filesystem::path input_path(const JobValue& value, Import& imported);

// These two set the problem's sensitivities, M, labels and targets.
// A benchmark with no calculated value gets that of its sensitivity file.
void import_nuclear_files(const JobValue& job, std::vector<Benchmark>& benchmarks,
                          Import& imported);
void import_plain_matrices(const JobValue& job, Import& imported);

}  // namespace abic::io
