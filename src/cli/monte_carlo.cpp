#include "abic/cli/monte_carlo.h"

#include <fmt/format.h>

#include "abic/cli/print.h"
#include "abic/cli/process.h"
#include "abic/cli/progress.h"
#include "abic/core/batch.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/runner/share.h"

namespace abic::cli {
namespace {

constexpr double CHECKPOINT_SECONDS = 60;
constexpr double LONGEST_CHECKPOINT_SECONDS = 600;

// A kind of work that the root does for the whole run.
struct Chore {
  std::int64_t count = 0;
  double seconds = 0;
};

// The root's side of a run: its file, its checkpoints and what it prints.
class Recorder : public runner::RunListener {
 public:
  Recorder(const Arguments& arguments, const runner::Workload& workload, const MonteCarloRun& run,
           bool ranks_differ)
      : goal(run.goal),
        arguments_(arguments),
        run_(run),
        interval_(
            arguments.non_negative_number("checkpoint-seconds").value_or(CHECKPOINT_SECONDS)) {
    io::RunLayout layout = run.layout(workload);
    if (ranks_differ) {
      layout.vector_target += " and others";
      print_note("the ranks have different kinds of CPU, so the last bits may differ between runs");
    }
    if (arguments.has("output")) {
      file_.emplace(arguments.output_request(run.inputs), std::move(layout), goal.samples);
      state = file_->stored_state();
      resumed_from_ = state.samples;
      // A looser precision must not replace the file by one of fewer samples.
      goal.fewest_samples = std::max(goal.fewest_samples, file_->saved_samples());
      is_up_to_date_ = file_->is_finished() && runner::meets_goal(workload, goal, state);
      if (!is_up_to_date_) file_->begin();
      for (const std::string& note : file_->notes()) print_note(note);
    } else if (arguments.has("checkpoint-seconds")) {
      print_note("without --output there are no checkpoints");
    }
    progress_.emplace(Progress{"samples", goal.samples, resumed_from_, goal.precision > 0});
  }

  bool is_up_to_date() const { return is_up_to_date_; }

  void keep(std::span<const double> records) override { file_->keep(records); }

  void merged(std::int64_t runs, double seconds) override {
    merges_ = {merges_.count + runs, merges_.seconds + seconds};
  }

  void advanced(const runner::RunState& now) override {
    progress_->reach(now.samples);
    if (file_ && since_checkpoint_.seconds() >= interval_) save_checkpoint(now);
  }

  void interrupted(const runner::RunState& now) override {
    progress_.reset();
    if (file_) save_checkpoint(now);
  }

  void report_stop() const {
    const std::string name = arguments_.required_text("output");
    if (checkpoints_.count == 0) {
      return print_note(fmt::format("stopped with nothing new to save; {} is as it was", name));
    }
    print_note(fmt::format(
        "stopped with {} of {} samples saved in {}; the same command{} goes on from there",
        file_->saved_samples(), goal.samples, name,
        arguments_.has("overwrite") ? " without --overwrite" : ""));
  }

  void finish(const runner::Workload& workload) {
    progress_.reset();
    const runner::Tally total = state.total();
    const io::Json summary = run_.summarise(total, state.samples);
    if (file_ && !is_up_to_date_) {
      file_->save_finished(state,
                           [&](const io::Hdf5Group& file) { write_results(file, summary, total); });
    }
    file_.reset();
    if (goal.precision > 0) note_missed_precision(workload.relative_error(total, state.samples));
    io::Json results = {{"samples", state.samples}, {"resumed_from", resumed_from_}};
    results.update(summary);
    results["seconds"] = clock_.seconds();
    if (arguments_.has("timing")) report_timing(results);
    arguments_.has("json") ? print_json(results) : run_.print_tables(results);
  }

  runner::RunGoal goal;
  runner::RunState state;

 private:
  void note_missed_precision(double reached) const {
    if (reached <= goal.precision) return;
    print_note(fmt::format("the cap of {} samples gave a precision of {:.2g}, not {:g}",
                           state.samples, reached, goal.precision));
  }

  void write_results(const io::Hdf5Group& file, const io::Json& summary,
                     const runner::Tally& total) const {
    io::write_json(file, summary);
    if (run_.write_details) run_.write_details(file, total);
  }

  void save_checkpoint(const runner::RunState& now) {
    const Stopwatch clock;
    const auto write = [&](const io::Hdf5Group& file) {
      const runner::Tally total = now.total();
      write_results(file, run_.summarise(total, now.samples), total);
    };
    if (!file_->save_checkpoint(now, write)) return;
    checkpoints_ = {checkpoints_.count + 1, checkpoints_.seconds + clock.seconds()};
    since_checkpoint_ = {};
    if (arguments_.has("checkpoint-seconds")) return;
    // A huge problem or a slow disk gets fewer, so that they still cost under 1%.
    interval_ = std::clamp(120 * clock.seconds(), CHECKPOINT_SECONDS, LONGEST_CHECKPOINT_SECONDS);
  }

  void report_timing(io::Json& results) const {
    results["timing"] = {{"merges", merges_.count},
                         {"merge_seconds", merges_.seconds},
                         {"checkpoints", checkpoints_.count},
                         {"checkpoint_seconds", checkpoints_.seconds}};
    print_note(fmt::format("of {}, the root spent {} on {} merges and {} on {} checkpoints",
                           duration_text(clock_.seconds()), duration_text(merges_.seconds),
                           merges_.count, duration_text(checkpoints_.seconds), checkpoints_.count));
  }

  const Arguments& arguments_;
  const MonteCarloRun& run_;
  double interval_;
  std::optional<io::RunFile> file_;
  std::optional<Stage> progress_;
  std::int64_t resumed_from_ = 0;
  bool is_up_to_date_ = false;
  Chore merges_;
  Chore checkpoints_;
  Stopwatch clock_;
  Stopwatch since_checkpoint_;
};

void adopt_stored_block_size(const Arguments& arguments, const runner::Ranks& ranks,
                             runner::Workload& workload) {
  if (!arguments.has("output") || arguments.has("overwrite")) return;
  Index size = 0;
  ranks.on_root([&] { size = io::RunFile::block_size(*arguments.text("output")); });
  runner::share(ranks, size);
  if (size > 0) workload.set_block_size(size);
}

bool vector_targets_differ(const runner::Ranks& ranks) {
  std::string of_root = vector_target();
  ranks.broadcast(of_root);
  return ranks.any(of_root != vector_target());
}

}  // namespace

io::RunLayout MonteCarloRun::layout(const runner::Workload& workload) const {
  return {identity, workload.block_size(), workload.tally_size(), kept_fields,
          job_text, vector_target()};
}

std::vector<Option> monte_carlo_options(std::vector<Option> own) {
  own.insert(own.end(),
             {{"samples", "N", "how many to draw, in place of the job's"},
              {"seed", "S", "the random seed, in place of the job's"},
              {"output", "R.h5", "write results and checkpoints; go on from those that it holds"},
              {"overwrite", "", "start again, and replace the output whatever it holds"},
              {"checkpoint-seconds", "S", "the time between checkpoints (default 60)"},
              {"dry-run", "", "check the job, and estimate its time, memory and output size"},
              {"timing", "", "say how long the root spent on merges and checkpoints"},
              JSON_OPTION});
  return own;
}

void prepare_for_signals(const Arguments& arguments) {
  if (arguments.has("output") && !arguments.has("dry-run")) catch_stop_signals();
}

void apply_sampling_options(const Arguments& arguments, runner::RunGoal& goal,
                            std::uint64_t& seed) {
  goal.samples = arguments.integer("samples", 1, limits::SAMPLES).value_or(goal.samples);
  seed = arguments.integer("seed", 0, INT64_MAX).value_or(seed);
}

ExitStatus run_monte_carlo(const Arguments& arguments, const runner::Ranks& ranks,
                           runner::Workload& workload, const MonteCarloRun& run) {
  adopt_stored_block_size(arguments, ranks, workload);
  if (arguments.has("dry-run")) {
    ranks.on_root([&] { print_dry_run(arguments, workload, run); });
    return ExitStatus::done;
  }
  std::optional<Recorder> recorder;
  const bool ranks_differ = vector_targets_differ(ranks);
  ranks.on_root([&] { recorder.emplace(arguments, workload, run, ranks_differ); });
  const bool is_up_to_date = ranks.any(recorder && recorder->is_up_to_date());
  ranks.together([&] { workload.prepare(); });
  try {
    const StopToken stop(was_signalled);
    if (!is_up_to_date) {
      recorder ? runner::run_blocks(ranks, workload, recorder->goal, recorder->state, *recorder)
               : runner::work_on_blocks(ranks, workload);
    }
  } catch (const Interrupted&) {
    ranks.on_root([&] { recorder->report_stop(); });
    return ExitStatus::stopped_early;
  }
  ranks.on_root([&] { recorder->finish(workload); });
  return ExitStatus::done;
}

}  // namespace abic::cli
