#include "abic/api/closure.h"

#include "abic/io/jobs/average_job.h"
#include "abic/io/results/closure_document.h"
#include "abic/io/results/run_document.h"
#include "abic/runner/share.h"
#include "api/monte_carlo_plan.h"

namespace abic::api {
namespace {

const std::string COMMAND = "closure";

// A closure test that is ready to run. Every rank makes one.
struct PlannedClosure {
  PlannedClosure(const io::JobValue& job, const RunOptions& options, const runner::Ranks& ranks)
      : plan{COMMAND, options} {
    ranks.on_root([&] { set_up(job); });
    runner::share(ranks, closure);
    workload.emplace(closure);
  }
  PlannedClosure(const PlannedClosure&) = delete;
  PlannedClosure& operator=(const PlannedClosure&) = delete;

  void set_up(const io::JobValue& keys) {
    io::ClosureJob job = io::read_closure_job(keys);
    closure = average::closure_of(std::move(job.spec), job.log.notes);
    plan.notes = job.log.notes;
    plan.goal = job.goal;
    plan.identity = io::identity_of(closure);
    plan.inputs = job.log.inputs_of(keys);
    plan.job_text = plan.options.job_text.value_or(keys.source_text());
    plan.describe = [this](const runner::Tally& tally, std::int64_t samples) {
      return io::document_of(closure, workload->rows(tally, samples));
    };
  }

  average::Closure closure;
  std::optional<average::ClosureTest> workload;
  // Only the root has it.
  MonteCarloPlan plan;
};

}  // namespace

std::optional<ClosureResult> closure(const io::JobValue& job, const RunOptions& options,
                                     const Context& context) {
  std::optional<ClosureResult> result;
  context.run([&] {
    PlannedClosure planned(job, options, context.ranks);
    std::optional<FinishedRun> run = run_monte_carlo(*planned.workload, planned.plan, context);
    if (!run) return;
    result = {planned.closure, planned.workload->rows(run->state.total(), run->state.samples),
              std::move(*run)};
  });
  return result;
}

std::optional<runner::CostEstimate> estimate_closure(const io::JobValue& job,
                                                     const RunOptions& options,
                                                     const Context& context) {
  std::optional<runner::CostEstimate> estimate;
  context.run([&] {
    PlannedClosure planned(job, options, context.ranks);
    estimate = estimate_cost(*planned.workload, planned.plan, context);
  });
  return estimate;
}

io::Document document_of(const ClosureResult& result) {
  return io::with_report(io::document_of(result.closure, result.rows), result.run.report);
}

void save(const ClosureResult& result, const Output& output) {
  save_run(result.run, COMMAND, io::document_of(result.closure, result.rows), output);
}

}  // namespace abic::api
