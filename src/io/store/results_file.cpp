#include "abic/io/store/results_file.h"

#include "abic/core/error.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/base/output_file.h"
#include "abic/io/base/text_file.h"
#include "abic/io/store/format_1.h"

namespace abic::io {

std::string kind_of_results(const std::filesystem::path& path) {
  require_readable(path);
  const std::string command =
      Hdf5File::is_hdf5(path) ? command_that_wrote(Hdf5File::open(path)).value_or("") : "";
  for (const char* kind : {"study", "adjust", "average", "closure"}) {
    if (command == kind) return command;
  }
  throw InputError::at(path.string(),
                       "holds no results; give the --output of study, adjust, average or closure");
}

StoredResults read_results(const std::filesystem::path& path) {
  StoredResults results{kind_of_results(path), true, {}};
  const Hdf5File file = Hdf5File::open(path);
  results.is_finished = file.integer_attribute("finished") != 0;
  if (const auto samples = file.integer_attribute("samples")) {
    results.document.add("samples", *samples, Shown::in_json);
  }
  const bool is_format_1 = file.integer_attribute("format_version") == 1;
  results.document.merge(is_format_1 ? format_1::read_document(file, results.command)
                                     : read_document(file));
  return results;
}

}  // namespace abic::io
