// Reads an import job. docs/import.md has its keys.
#pragma once

#include <filesystem>
#include <vector>

#include "abic/io/base/job_value.h"
#include "abic/nuclear/import.h"

namespace abic::io {

struct ImportJob {
  // It is valid. Its tables are read, but not yet its sensitivities and covariances.
  nuclear::ImportSpec spec;
  // Every file that the import reads, the job's own among them.
  std::vector<std::filesystem::path> inputs;
};

ImportJob read_import_job(const JobValue& job);

}  // namespace abic::io
