// An imported problem as JSON, as a file and as text.
#pragma once

#include <filesystem>
#include <string>

#include "abic/io/base/document.h"
#include "abic/nuclear/import.h"

namespace abic::io {

class Hdf5Group;

// A problem's sizes and names. It visits all of M.
Document describe_problem(const covariance::Problem& problem);

// The problem's description, the reactions with no covariance, and the notes.
Document document_of(const nuclear::ImportResults& results);

// The problem file, with the job and what the import left out under /import.
void write_import(const Hdf5Group& file, const nuclear::ImportResults& results,
                  const std::string& job);

// The same Document from a problem file of any format, whether `import` wrote it or a user did.
Document read_import_document(const std::filesystem::path& path);

std::string import_summary(const View& results);

}  // namespace abic::io
