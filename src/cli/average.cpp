#include "abic/api/average.h"

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/io/results/average_summary.h"

namespace abic::cli {
namespace {

void run(const Arguments& arguments, const api::Context& context) {
  const bool prints_json = arguments.has("json");
  api::Context own = context;
  // The summary ends with the notes.
  if (!prints_json) own.on_note = nullptr;
  io::JobValue job = context.ranks.is_root() ? arguments.job() : io::JobValue();
  const api::AverageResult result =
      api::average(std::move(job), arguments.output(), own, api::SavedLater::never);
  if (context.ranks.is_root()) print_results(arguments, result.document, io::average_summary);
}

}  // namespace

Command average_command() {
  return {.name = "average",
          .summary = "Average the fits of many models and ranges, by BAIC, BPIC and PPIC",
          .operand = "JOB",
          .options = {{"output", "R.h5", "write the results, the data and the averaged function"},
                      OVERWRITE_OPTION,
                      SET_OPTION,
                      JSON_OPTION},
          .example = "abic average jobs/average/correlator.toml --output correlator.h5",
          .run = run,
          .uses_ranks = true};
}

}  // namespace abic::cli
