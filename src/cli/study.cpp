#include "abic/api/study.h"

#include "abic/cli/commands.h"
#include "abic/cli/monte_carlo.h"
#include "abic/cli/print.h"
#include "abic/io/results/study_summary.h"

namespace abic::cli {
namespace {

void run(const Arguments& arguments, const api::Context& context) {
  const auto [job, options] = begin_run(arguments, context.ranks);
  if (arguments.has("dry-run")) {
    return print_estimate(arguments, api::estimate_study(job, options, context));
  }
  const std::optional<api::StudyResult> result = api::study(job, options, context);
  if (!result) return;
  print_timing(result->run.report);
  print_results(arguments, api::document_of(*result), io::study_summary);
}

}  // namespace

Command study_command() {
  return {.name = "study",
          .summary = "Measure by Monte Carlo how well ABIC chooses a method covariance",
          .operand = "[JOB]",
          .options = monte_carlo_options(
              {{"problem", "P.h5", "the problem file, or \"synthetic\", in place of the job's"},
               {"optimizer", "auto|nlopt", "the SIMD solvers (default), or NLopt for every fit"},
               {"sampling", "projected|full", "draw the responses (default), or all parameters"},
               {"keep-samples", "", "store every sample and its fits in the output"}}),
          .example = "mpirun abic study jobs/paper.toml --samples 1e6 --output paper.h5",
          .run = run,
          .uses_ranks = true};
}

}  // namespace abic::cli
