#include "abic/api/adjust.h"

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/io/results/adjustment_summary.h"

namespace abic::cli {
namespace {

void run_adjust(const Arguments& arguments, const api::Context& context) {
  const io::JobValue job = arguments.job();
  // The file keeps the job as the user wrote it, comments and all, even with --problem.
  api::AdjustOutputs outputs{.file = arguments.output(), .job_text = job.source_text()};
  if (const auto folder = arguments.text("csv")) {
    outputs.tables = api::Output{*folder, arguments.has("overwrite")};
  }
  const api::AdjustResult result =
      api::adjust(arguments.with_text("problem", job), outputs, context);
  print_results(arguments, result.document, io::adjustment_summary);
}

}  // namespace

Command adjust_command() {
  return {.name = "adjust",
          .summary = "Choose the method covariance by ABIC, and adjust to measured residuals",
          .operand = "[JOB]",
          .options = {{"problem", "FILE", "the problem file, in place of the job's"},
                      SET_OPTION,
                      {"output", "FILE", "write the results and the adjusted parameters as HDF5"},
                      {"csv", "FOLDER", "write the tables as CSV files"},
                      OVERWRITE_OPTION,
                      JSON_OPTION},
          .example = "abic adjust --problem problem.h5 --output adjusted.h5",
          .run = run_adjust};
}

}  // namespace abic::cli
