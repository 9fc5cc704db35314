// The table of experiments, and the matrices between them. What the user should know of them goes
// to `notes`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/io/base/job_value.h"
#include "abic/nuclear/benchmarks.h"

namespace abic::io {

struct BenchmarkRow {
  nuclear::Benchmark benchmark;
  std::optional<std::filesystem::path> sensitivity;
  // Which of that file's responses was measured, or empty text.
  std::string response;
};

bool is_benchmark_table(const std::filesystem::path& path);

// The rows of a table's file, or of the columns that stand in its place.
std::vector<BenchmarkRow> read_benchmarks(const JobValue& source, std::vector<std::string>& notes);

enum class MatrixKind { covariance, correlation };

// A matrix in the order of `experiments`, if it has names. A correlation matrix may leave some out,
// which are then uncorrelated.
nuclear::StatedMatrix read_experiment_matrix(const JobValue& source, MatrixKind kind,
                                             const std::vector<std::string>& experiments,
                                             std::vector<std::string>& notes);

}  // namespace abic::io
