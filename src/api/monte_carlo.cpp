#include <fmt/format.h>

#include <algorithm>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/io/results/run_document.h"
#include "abic/runner/share.h"
#include "api/monte_carlo_plan.h"

namespace abic::api {
namespace {

constexpr double CHECKPOINT_SECONDS = 60;
constexpr double LONGEST_CHECKPOINT_SECONDS = 600;
// Checkpoints that take one part in so many of the time cost under 1%.
constexpr double INTERVAL_PER_CHECKPOINT_TIME = 120;

// The root's side of a run: its file, its checkpoints and its progress.
class Recorder : public runner::RunListener {
 public:
  Recorder(const runner::Workload& workload, const MonteCarloPlan& plan, const Context& context,
           bool cpus_differ)
      : plan_(plan),
        context_(context),
        goal_(plan.goal),
        interval_(plan.options.checkpoint_seconds.value_or(CHECKPOINT_SECONDS)) {
    run_.inputs = plan.inputs;
    run_.layout = plan.layout(workload);
    if (cpus_differ) {
      run_.layout.vector_target += " and others";
      add_note("the ranks have different kinds of CPU, so the last bits may differ between runs");
    }
    if (plan.options.output) {
      open_output();
    } else if (plan.options.checkpoint_seconds) {
      context.note("without --output there are no checkpoints");
    }
    for (const std::string& note : plan.notes) add_note(note);
  }

  // Settles the workload's blocks and histograms: those of the stored run, or else its own.
  void settle(runner::Workload& workload) {
    io::RunLayout& layout = run_.layout;
    if (!file_ || file_->saved_samples() == 0)
      layout.histogram_ranges = workload.histogram_ranges();
    workload.set_block_size(layout.block_size);
    with_default_place(file_ ? plan_.request().path.string() : "",
                       [&] { workload.set_histogram_ranges(layout.histogram_ranges); });
    if (!file_) return;
    is_up_to_date_ = file_->is_finished() && runner::meets_goal(workload, goal_, run_.state);
    if (!is_up_to_date_) file_->begin(layout);
    note_stored_samples();
  }

  const io::RunLayout& layout() const { return run_.layout; }
  bool is_up_to_date() const { return is_up_to_date_; }

  void draw_samples(runner::Workload& workload) {
    Stage stage({"samples", goal_.samples, run_.state.samples, goal_.precision > 0});
    stage_ = &stage;
    runner::run_blocks(context_.ranks, workload, goal_, run_.state, *this);
  }

  // What to say when the run has been stopped.
  std::string stop_message() const {
    if (!file_) return "stopped";
    const Output& output = *plan_.options.output;
    if (timing_.checkpoints.count == 0) {
      return fmt::format("stopped with nothing new to save; {} is as it was", output.path.string());
    }
    return fmt::format(
        "stopped with {} of {} samples saved in {}; the same command{} goes on from there",
        file_->saved_samples(), goal_.samples, output.path.string(),
        output.overwrite ? " without --overwrite" : "");
  }

  FinishedRun finish(const runner::Workload& workload) {
    const StopToken lets_it_save({});
    const runner::RunState& state = run_.state;
    if (goal_.precision > 0) {
      note_precision(workload.relative_error(state.total(), state.samples));
    }
    if (file_ && !is_up_to_date_) file_->save_finished(state, results_of(state));
    if (!plan_.kept_fields.empty()) run_.kept_in = absolute(plan_.options.output->path);
    file_.reset();
    run_.report.samples = state.samples;
    run_.report.seconds = clock_.seconds();
    if (plan_.options.reports_timing) run_.report.timing = timing_;
    return std::move(run_);
  }

 private:
  void keep(std::span<const double> records) override { file_->keep(records); }

  void merged(std::int64_t chunks, double seconds) override { timing_.merges.add(chunks, seconds); }

  void advanced(const runner::RunState& now) override {
    stage_->reach(now.samples);
    if (since_checkpoint_.seconds() >= interval_) save_checkpoint(now);
  }

  void interrupted(const runner::RunState& now) override { save_checkpoint(now); }

  void open_output() {
    file_.emplace(plan_.request(), run_.layout, goal_.samples);
    const std::string own_vectors = std::exchange(run_.layout, file_->layout()).vector_target;
    run_.state = file_->stored_state();
    run_.report.resumed_from = run_.state.samples;
    // A looser precision must not replace the file by one of fewer samples.
    goal_.fewest_samples = std::max(goal_.fewest_samples, file_->saved_samples());

    if (run_.layout.vector_target != own_vectors) {
      add_note(
          fmt::format("the stored samples and this run use {} between them, so the last bits "
                      "may differ from those of an undisturbed run",
                      run_.layout.vector_target));
    }
  }

  // This is about the run and not about its result, so the results do not keep it.
  void note_stored_samples() const {
    const std::string name = plan_.options.output->path.string();
    if (run_.state.samples > 0) {
      context_.note(fmt::format("{} holds {} samples already", name, run_.state.samples));
    } else if (file_->is_outdated()) {
      context_.note(
          fmt::format("{} is of an earlier release, whose fits differ, so its {} samples are drawn "
                      "again; until then it stays as it is",
                      name, file_->saved_samples()));
    } else if (file_->saved_samples() > 0) {
      context_.note(fmt::format(
          "{} kept none of its {} samples, so they are drawn again; until then it stays as it is",
          name, file_->saved_samples()));
    }
  }

  void add_note(const std::string& note) {
    run_.report.notes.push_back(note);
    context_.note(note);
  }

  void note_precision(double reached) {
    if (reached <= goal_.precision) return;
    add_note(fmt::format("the cap of {} samples gave a precision of {:.2g}, not {:g}",
                         run_.state.samples, reached, goal_.precision));
  }

  io::Document results_of(const runner::RunState& state) const {
    return io::with_report(plan_.describe(state.total(), state.samples), run_.report);
  }

  void save_checkpoint(const runner::RunState& now) {
    if (!file_ || !file_->gains_from(now)) return;
    const StopToken lets_it_save({});
    const Stopwatch clock;
    file_->save_checkpoint(now, results_of(now));
    timing_.checkpoints.add(1, clock.seconds());
    since_checkpoint_ = {};
    if (plan_.options.checkpoint_seconds) return;
    // A huge problem or a slow disk gets fewer.
    interval_ = std::clamp(INTERVAL_PER_CHECKPOINT_TIME * clock.seconds(), CHECKPOINT_SECONDS,
                           LONGEST_CHECKPOINT_SECONDS);
  }

  const MonteCarloPlan& plan_;
  const Context& context_;
  runner::RunGoal goal_;
  double interval_;
  FinishedRun run_;
  std::optional<io::RunFile> file_;
  bool is_up_to_date_ = false;
  // It lasts while samples are drawn.
  Stage* stage_ = nullptr;
  runner::RootTiming timing_;
  Stopwatch clock_;
  Stopwatch since_checkpoint_;
};

bool vector_targets_differ(const runner::Ranks& ranks) {
  std::string of_root = vector_target();
  ranks.broadcast(of_root);
  return ranks.any(of_root != vector_target());
}

void copy_roots_choices(const runner::Ranks& ranks, runner::Workload& workload) {
  std::pair choices(workload.block_size(), workload.histogram_ranges());
  runner::share(ranks, choices);
  workload.set_block_size(choices.first);
  workload.set_histogram_ranges(choices.second);
}

}  // namespace

io::RunLayout MonteCarloPlan::layout(const runner::Workload& workload) const {
  return {.identity = identity,
          .tally_size = workload.tally_size(),
          .block_size = workload.block_size(),
          .fields = kept_fields,
          .job_text = job_text,
          .vector_target = vector_target()};
}

io::OutputRequest MonteCarloPlan::request() const {
  return {options.output.value().path, command, options.output->overwrite, inputs};
}

std::optional<FinishedRun> run_monte_carlo(runner::Workload& workload, const MonteCarloPlan& plan,
                                           const Context& context) {
  const runner::Ranks& ranks = context.ranks;
  const bool cpus_differ = vector_targets_differ(ranks);
  std::optional<Recorder> recorder;
  ranks.on_root([&] { recorder.emplace(workload, plan, context, cpus_differ); });
  try {
    ranks.together([&] {
      workload.prepare();
      if (recorder) recorder->settle(workload);
      copy_roots_choices(ranks, workload);
      if (ranks.any(recorder && recorder->is_up_to_date())) return;
      recorder ? recorder->draw_samples(workload) : runner::work_on_blocks(ranks, workload);
    });
  } catch (const Interrupted&) {
    if (!recorder) throw;
    throw Interrupted(recorder->stop_message());
  }
  if (!recorder) return std::nullopt;
  return recorder->finish(workload);
}

void save_run(const FinishedRun& run, const std::string& command, io::Document results,
              const Output& output) {
  io::RunFile file({output.path, command, output.overwrite, run.inputs}, run.layout,
                   run.state.samples);
  if (run.kept_in) return file.save_copy(run.state, *run.kept_in);
  file.begin(run.layout);
  file.save_finished(run.state, io::with_report(std::move(results), run.report));
}

}  // namespace abic::api
