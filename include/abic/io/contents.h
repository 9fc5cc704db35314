// What is in a file, for `inspect`. Each description has the key "kind".
#pragma once

#include <filesystem>

#include "abic/covariance/problem.h"
#include "abic/io/json.h"

namespace abic {

// The file's kind is judged from its content.
Json describe_file(const std::filesystem::path& path);

// It visits all of M.
Json describe_problem(const Problem& problem);

}  // namespace abic
