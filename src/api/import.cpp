#include "abic/api/import.h"

#include "abic/io/base/output_file.h"
#include "abic/io/jobs/import_job.h"
#include "abic/io/results/import_document.h"
#include "abic/io/store/input_files.h"

namespace abic::api {
namespace {

io::OutputRequest request_for(const ImportedProblem& imported, const Output& output) {
  return {output.path, "import", output.overwrite, imported.inputs};
}

void write(const ImportedProblem& imported, const io::OutputFile& output) {
  output.write(
      [&](const io::Hdf5Group& file) { io::write_import(file, imported.results, imported.job); });
}

}  // namespace

ImportedProblem import_problem(const io::JobValue& job, const std::optional<Output>& output,
                               const Context& context) {
  ImportedProblem imported;
  context.run_on_root([&] {
    io::ImportJob read = io::read_import_job(job);
    imported.job = job.source_text();
    // The working folder may have changed by the time the problem is saved.
    for (const auto& input : read.inputs)
      imported.inputs.push_back(std::filesystem::absolute(input));
    std::optional<io::OutputFile> file;
    if (output) file.emplace(request_for(imported, *output));
    read.spec.files = io::InputFiles(imported.inputs).with_checksums();
    imported.results = nuclear::import_problem(std::move(read.spec));
    imported.document = io::document_of(imported.results);
    if (file) write(imported, *file);
    context.note(imported.results.notes);
  });
  return imported;
}

void save(const ImportedProblem& imported, const Output& output) {
  write(imported, io::OutputFile(request_for(imported, output)));
}

}  // namespace abic::api
