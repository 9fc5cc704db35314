// What is in a file, for `inspect`.
#pragma once

#include <filesystem>
#include <string>

#include "abic/io/base/document.h"

namespace abic::io {

// The file's kind is judged from its content. Each description has the keys "kind" and "notes".
// `response` chooses among those of a sensitivity file; by default it is k-eff.
Document describe_file(const std::filesystem::path& path, const std::string& response = "");

std::string contents_summary(const View& contents);

}  // namespace abic::io
