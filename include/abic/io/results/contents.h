// What is in a file, for `inspect`. Each description has the key "kind".
#pragma once

#include <filesystem>

#include "abic/covariance/problem.h"
#include "abic/io/base/json.h"

namespace abic::io {

// The file's kind is judged from its content.
Json describe_file(const std::filesystem::path& path);

// It visits all of M.
Json describe_problem(const covariance::Problem& problem);

}  // namespace abic::io
