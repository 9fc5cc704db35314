#include <fmt/format.h>

#include "abic/cli/commands.h"
#include "abic/cli/monte_carlo.h"
#include "abic/cli/print.h"
#include "abic/io/results/average_results.h"
#include "abic/runner/share.h"

namespace abic::cli {
namespace {

void print_observable(const io::Json& results, const std::string& name, double truth) {
  PrintedTable table({"size", "criterion", "bias", "rms error", "stated error", "coverage 95%",
                      "failed", "failed fits"},
                     2);
  for (const io::Json& row : results["rows"]) {
    if (row["observable"] != name) continue;
    const auto cell = [&](const std::string& key) {
      return with_uncertainty(row[key], row[key + "_se"]);
    };
    table.add_row({row["size"].dump(), row["criterion"], cell("bias"), cell("rms_error"),
                   cell("mean_total"), cell("coverage95"), row["failed"].dump(),
                   row["failed_fits"].dump()});
  }
  print_line(fmt::format("\"{}\", whose true value is {}:", name, truth));
  table.print();
}

void print_tables(const average::Closure& closure, const io::Json& results) {
  print_line(fmt::format("{} synthetic data sets of each size, and {} candidates for each.",
                         results["samples"].dump(), results["candidates"].dump()));
  for (std::size_t i = 0; i < closure.truth.observables.size(); ++i) {
    print_line();
    print_observable(results, closure.analysis.observables[i].name, closure.truth.observables[i]);
  }
}

ExitStatus run(const Arguments& arguments, const runner::Ranks& ranks) {
  prepare_for_signals(arguments);
  average::Closure closure;
  MonteCarloRun run;
  ranks.on_root([&] {
    io::ClosureJob job = io::read_closure_job(arguments.job());
    closure = std::move(job.closure);
    run.goal = job.goal;
    run.job_text = std::move(job.text);
    apply_sampling_options(arguments, run.goal, closure.seed);
    run.identity.texts = {{"job", io::identity_of(closure)},
                          {"seed", std::to_string(closure.seed)}};
  });
  runner::share(ranks, closure);
  std::optional<average::ClosureTest> experiment;
  ranks.together([&] { experiment.emplace(closure); });
  run.summarise = [&](const runner::Tally& tally, std::int64_t samples) {
    return io::closure_results(closure, experiment->rows(tally, samples));
  };
  run.print_tables = [&](const io::Json& results) { print_tables(closure, results); };
  return run_monte_carlo(arguments, ranks, *experiment, run);
}

}  // namespace

Command closure_command() {
  return {.name = "closure",
          .summary = "Test model averaging on many synthetic data sets from a known truth",
          .operand = "JOB",
          .options = monte_carlo_options({}),
          .example = "mpirun -n 4 abic closure jobs/closure/exponential.toml --output closure.h5",
          .run_on_ranks = run};
}

}  // namespace abic::cli
