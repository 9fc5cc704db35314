// The parts of import_problem.
#pragma once

#include "abic/io/benchmark_table.h"
#include "abic/io/import_job.h"

namespace abic {

// The path that `value` gives, which becomes one of the import's inputs.
std::filesystem::path input_path(const TomlValue& value, Import& imported);

// These two set the problem's sensitivities, M, labels and targets.
// A benchmark with no calculated value gets that of its sensitivity file.
void import_nuclear_files(const TomlValue& job, std::vector<Benchmark>& benchmarks,
                          Import& imported);
void import_plain_matrices(const TomlValue& job, Import& imported);

}  // namespace abic
