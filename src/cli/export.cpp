#include "abic/api/export.h"

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/io/results/export_document.h"

namespace abic::cli {
namespace {

void run_export(const Arguments& arguments, const api::Context& context) {
  const auto source = std::make_shared<io::JobValue::Source>(io::JobValue::Source{"SOURCE"});
  io::JobValue job =
      io::JobValue().with("source", io::JobValue(arguments.required_operand().string(), source));
  job = arguments.with_list("covariance", arguments.with_list("ace", job));
  const io::Document report = api::export_data(job, arguments.required_output(), context);
  print_results(arguments, report, io::export_summary);
}

}  // namespace

Command export_command() {
  return {
      .name = "export",
      .summary = "Write an adjustment's factors, ACE files and covariance, or apply CSV factors",
      .operand = "SOURCE",
      .options = {{"output", "FOLDER", "the folder to write into"},
                  {"ace", "FILE...", "the ACE files to adjust, or their folders"},
                  {"covariance", "NUCLIDE...", "write an ERRORR tape of these nuclides, or all"},
                  OVERWRITE_OPTION,
                  JSON_OPTION},
      .example = "abic export adjusted.h5 --output adjusted --ace u235.ace --covariance all",
      .run = run_export};
}

}  // namespace abic::cli
