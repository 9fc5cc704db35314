// The table of experiments, and the matrices between them, from CSV files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/io/base/table.h"

namespace abic::io {

// Values are in the experiment's own units, such as k-eff.
struct Benchmark {
  std::string name;
  std::string group;
  // The file and the line.
  std::string place;
  std::optional<std::filesystem::path> sensitivity;
  std::optional<double> measured, measured_sd, calculated, calculated_sd;
  // In place of `measured` and `calculated`. The standard deviations are then relative.
  std::optional<double> residual;
};

bool is_benchmark_table(const std::filesystem::path& path);

// What the user should know goes to `notes`, here and below.
std::vector<Benchmark> read_benchmarks(const std::filesystem::path& path,
                                       std::vector<std::string>& notes);

// These are in the order of `experiments`, by name if the file has names.
Matrix read_experiment_covariance(const std::filesystem::path& path,
                                  const std::vector<std::string>& experiments,
                                  std::vector<std::string>& notes);
// Experiments that the file does not name are uncorrelated.
Matrix read_experiment_correlation(const std::filesystem::path& path,
                                   const std::vector<std::string>& experiments,
                                   std::vector<std::string>& notes);

}  // namespace abic::io
