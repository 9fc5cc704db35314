#include "abic/api/import.h"

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/io/results/import_document.h"

namespace abic::cli {
namespace {

void run_import(const Arguments& arguments, const api::Context& context) {
  const io::JobValue job = arguments.job();
  const api::ImportedProblem imported =
      api::import_problem(job, arguments.required_output(), context);
  print_results(arguments, imported.document, io::import_summary);
}

}  // namespace

Command import_command() {
  return {.name = "import",
          .summary = "Make a problem file of sensitivities, covariances and a table of benchmarks",
          .operand = "IMPORT.toml",
          .options = {{"output", "FILE", "the problem file to write"},
                      SET_OPTION,
                      OVERWRITE_OPTION,
                      JSON_OPTION},
          .example = "abic import jobs/criticality/import.toml --output problem.h5",
          .run = run_import};
}

}  // namespace abic::cli
