#include "abic/api/closure.h"

#include "abic/cli/commands.h"
#include "abic/cli/monte_carlo.h"
#include "abic/cli/print.h"
#include "abic/io/results/closure_document.h"

namespace abic::cli {
namespace {

void run(const Arguments& arguments, const api::Context& context) {
  const auto [job, options] = begin_run(arguments, context.ranks);
  if (arguments.has("dry-run")) {
    return print_estimate(arguments, api::estimate_closure(job, options, context));
  }
  const std::optional<api::ClosureResult> result = api::closure(job, options, context);
  if (!result) return;
  print_timing(result->run.report);
  print_results(arguments, api::document_of(*result), io::closure_summary);
}

}  // namespace

Command closure_command() {
  return {.name = "closure",
          .summary = "Test model averaging on synthetic data sets like a job's own",
          .operand = "JOB",
          .options = monte_carlo_options({}),
          .example = "mpirun -n 4 abic closure jobs/closure/exponential.toml --output closure.h5",
          .run = run,
          .uses_ranks = true};
}

}  // namespace abic::cli
