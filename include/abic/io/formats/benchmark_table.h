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

// The files of an experiment or a target, as the columns of a row or the keys of an item give them.
struct SystemFiles {
  std::optional<std::filesystem::path> file = {}, reference_file = {};
  // Which of each file's responses is meant, and what is made of the two. Each may be empty text.
  std::string response = {}, reference_response = {}, relation = {};
  std::optional<double> state_value = {}, reference_value = {};
};

struct BenchmarkRow {
  nuclear::Benchmark benchmark;
  SystemFiles system;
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
