// The problem file. docs/reference.md gives its layout.
#pragma once

#include <filesystem>

#include "abic/covariance/problem.h"
#include "abic/io/base/hdf5.h"

namespace abic::io {

// Checks all shapes and values. M stays in the file, and is read and checked whenever its blocks
// are visited.
covariance::Problem read_problem(const std::filesystem::path& path);

// M is written as a group of blocks or, if `dense`, as one dataset.
void write_problem(const Hdf5Group& file, const covariance::Problem& problem, bool dense = false);

// M as /prior_covariance holds it, for n parameters.
std::shared_ptr<const covariance::Prior> open_prior(const Hdf5Group& file, Index parameters);
void write_prior(const Hdf5Group& file, const covariance::Prior& prior);

void write_labels(const Hdf5Group& file, const covariance::ParameterLabels& labels);

}  // namespace abic::io
