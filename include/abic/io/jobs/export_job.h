// What an export is asked for. The command line and Python make this job of their arguments.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abic/io/base/job_value.h"

namespace abic::io {

struct AceFile {
  std::filesystem::path input;
  // Relative to the output folder.
  std::filesystem::path output;
};

struct ExportJob {
  // A results file, or a table of factors.
  JobValue source;
  // The source's path, if it is a results file.
  std::optional<std::filesystem::path> results;
  std::vector<AceFile> ace;
  // The nuclides whose covariance is wanted, as the user names them.
  std::vector<std::string> nuclides;
  // The files that are read, which no output may replace.
  std::vector<std::filesystem::path> inputs;
  // What the user should know.
  std::vector<std::string> notes;
};

ExportJob read_export_job(const JobValue& job);

}  // namespace abic::io
