#include "abic/api/study.h"

#include "abic/io/jobs/covariance_job.h"
#include "abic/io/results/prior_document.h"
#include "abic/io/results/run_document.h"
#include "abic/io/results/study_document.h"
#include "abic/runner/share.h"
#include "abic/study/study.h"
#include "api/monte_carlo_plan.h"

namespace abic::api {
namespace {

const std::string COMMAND = "study";

io::Document results_document(const study::Results& results, const nuclear::PriorReview& review) {
  return io::document_of(results).merge(io::document_of(review));
}

// A study that is ready to run. Every rank makes one.
struct PlannedStudy {
  PlannedStudy(const io::JobValue& job, const RunOptions& options, const runner::Ranks& ranks)
      : plan{COMMAND, options} {
    ranks.on_root([&] { set_up(job); });
    runner::share(ranks, setup);
    workload.emplace(setup);
    if (ranks.is_root()) complete_plan();
  }
  PlannedStudy(const PlannedStudy&) = delete;
  PlannedStudy& operator=(const PlannedStudy&) = delete;

  void set_up(const io::JobValue& keys) {
    io::CovarianceJob job = io::read_covariance_job(keys);
    const adjust::AdjustmentPlan tested = io::read_adjustment_plan(job, keys.find("adjust"));
    job.design.selection = tested.selection;
    job.design.filter = tested.filter;
    job.design.adjust_origin = tested.origin;
    const std::optional<Output>& output = plan.options.output;
    // Going on without the option must not throw away the samples that the file has.
    job.design.keeps_samples =
        plan.options.keeps_samples ||
        (output && !output->overwrite && io::RunFile::keeps_samples(output->path));
    covariance::Problem problem = io::load_problem(job);
    prior_review = adjust::prepare(problem, job.treatment, tested.selection);
    plan.notes = prior_review.notes;
    setup = study::set_up(job.design, problem);
    plan.notes.insert(plan.notes.end(), setup.notes.begin(), setup.notes.end());
    problem_name = io::problem_name(job);
    plan.goal = job.goal;
    plan.inputs = job.inputs;
    plan.job_text = plan.options.job_text.value_or(keys.source_text());
  }

  void complete_plan() {
    exact = workload->exact_results();
    exact.problem = problem_name;
    plan.identity = io::identity_of(setup);
    plan.identity.has_repaired_prior = !prior_review.blocks.empty();
    plan.kept_fields = io::kept_fields(*workload);
    plan.describe = [this](const runner::Tally& tally, std::int64_t samples) {
      return results_document(workload->results(exact, tally, samples), prior_review);
    };
  }

  study::StudySetup setup;
  std::optional<study::Study> workload;
  // Only the root has these.
  MonteCarloPlan plan;
  std::string problem_name;
  nuclear::PriorReview prior_review;
  study::Results exact;
};

}  // namespace

std::optional<StudyResult> study(const io::JobValue& job, const RunOptions& options,
                                 const Context& context) {
  std::optional<StudyResult> result;
  context.run([&] {
    if (options.keeps_samples && !options.output) {
      throw InputError("--keep-samples needs --output, where it keeps them");
    }
    PlannedStudy planned(job, options, context.ranks);
    std::optional<FinishedRun> run = run_monte_carlo(*planned.workload, planned.plan, context);
    if (!run) return;
    const runner::RunState& state = run->state;
    result = {planned.workload->results(std::move(planned.exact), state.total(), state.samples),
              std::move(*run), std::move(planned.prior_review)};
  });
  return result;
}

std::optional<runner::CostEstimate> estimate_study(const io::JobValue& job,
                                                   const RunOptions& options,
                                                   const Context& context) {
  std::optional<runner::CostEstimate> estimate;
  context.run([&] {
    PlannedStudy planned(job, options, context.ranks);
    estimate = estimate_cost(*planned.workload, planned.plan, context);
  });
  return estimate;
}

io::Document document_of(const StudyResult& result) {
  return io::with_report(results_document(result.results, result.prior_review), result.run.report);
}

void save(const StudyResult& result, const Output& output) {
  save_run(result.run, COMMAND, results_document(result.results, result.prior_review), output);
}

}  // namespace abic::api
