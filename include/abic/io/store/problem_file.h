// The problem file, and what may stand in its place. docs/reference.md gives its layout.
#pragma once

#include <filesystem>
#include <functional>

#include "abic/covariance/problem_checks.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// Is shown a problem's size before any of its values are read, and may refuse it by throwing.
using SizeCheck = std::function<void(const covariance::ProblemSize&)>;

// Each of these gives a validated problem, and all give the same bits for the same values.
// A large M stays in its file, and is read and checked whenever its blocks are visited.
covariance::Problem read_problem(const std::filesystem::path& path, const SizeCheck& admit = {});
// From a job's table of arrays with the file's names. The problem has its own copy of them.
covariance::Problem read_problem(const JobValue& table, const SizeCheck& admit = {});
// From a problem that was imported and not written.
covariance::Problem read_problem(covariance::Problem problem, const SizeCheck& admit = {});

// M is written as a group of blocks or, if `dense`, as one dataset.
void write_problem(const Hdf5Group& file, const covariance::Problem& problem, bool dense = false);

// M as a group of blocks, which an adjustment's results file has too.
void write_prior(const Hdf5Group& file, const covariance::Prior& prior);

}  // namespace abic::io
