#pragma once

// Reads back what study, adjust, average or closure wrote, in any format.

#include <filesystem>
#include <string>

#include "abic/io/base/document.h"

namespace abic::io {

// The command whose results the file holds. Throws InputError if it holds none.
std::string kind_of_results(const std::filesystem::path& path);

struct StoredResults {
  std::string command;
  // False for a checkpoint.
  bool is_finished = true;
  // Of a Monte Carlo run it has `samples`, but not `resumed_from` and `seconds`.
  Document document;
};

StoredResults read_results(const std::filesystem::path& path);

}  // namespace abic::io
