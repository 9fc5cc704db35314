#include "abic/cli/monte_carlo.h"

#include <fmt/format.h>

#include "abic/cli/print.h"
#include "abic/cli/progress.h"
#include "abic/core/limits.h"

namespace abic {
namespace {

constexpr double CHECKPOINT_SECONDS = 60;

// The root's side of a run: its file, its checkpoints and what it prints.
class Recorder : public RunListener {
 public:
  Recorder(const Arguments& arguments, const Experiment& experiment, const MonteCarloRun& run)
      : arguments_(arguments),
        run_(run),
        interval_(
            arguments.non_negative_number("checkpoint-seconds").value_or(CHECKPOINT_SECONDS)) {
    if (arguments.has("output")) {
      file_.emplace(arguments.output_request(run.inputs), run.layout(experiment), run.goal.samples);
      for (const std::string& note : file_->notes()) print_note(note);
      state = file_->stored_state();
      resumed_from_ = state.samples;
    }
    is_up_to_date_ = file_ && file_->is_finished() && meets_goal(experiment, run.goal, state);
    if (file_ && !is_up_to_date_) file_->begin();
    progress_.emplace(resumed_from_, run.goal.samples);
  }

  bool is_up_to_date() const { return is_up_to_date_; }

  void keep(std::span<const double> records) override { file_->keep(records); }

  void advanced(const RunState& now) override {
    progress_->show(now.samples);
    if (file_ && since_checkpoint_.seconds() >= interval_) {
      save_checkpoint(now);
      since_checkpoint_ = {};
    }
  }

  void interrupted(const RunState& now) override {
    progress_.reset();
    if (file_) save_checkpoint(now);
  }

  void report_stop() const {
    print_note(fmt::format(
        "stopped with {} of {} samples saved in {}; the same command{} goes on from "
        "there",
        std::max(state.samples, resumed_from_), run_.goal.samples, *arguments_.text("output"),
        arguments_.has("overwrite") ? " without --overwrite" : ""));
  }

  void finish(const Experiment& experiment) {
    progress_.reset();
    Json results = summary(state);
    if (file_ && !is_up_to_date_) {
      file_->save_finished(state, [&](const Hdf5Group& file) { write_results(file, state); });
    }
    if (const double reached = experiment.relative_error(state.total(), state.samples);
        run_.goal.precision > 0 && !(reached <= run_.goal.precision)) {
      print_note(fmt::format("the cap of {} samples gave a precision of {:.2g}, not {:g}",
                             state.samples, reached, run_.goal.precision));
    }
    results["seconds"] = clock_.seconds();
    arguments_.has("json") ? print_json(results) : run_.print_tables(results);
  }

  RunState state;

 private:
  Json summary(const RunState& now) const {
    Json results = {{"samples", now.samples}, {"resumed_from", resumed_from_}};
    results.update(run_.summarise(now.total(), now.samples));
    return results;
  }

  void write_results(const Hdf5Group& file, const RunState& now) const {
    write_json(file, run_.summarise(now.total(), now.samples));
    if (run_.write_details) run_.write_details(file, now.total());
  }

  void save_checkpoint(const RunState& now) {
    file_->save_checkpoint(now, [&](const Hdf5Group& file) { write_results(file, now); });
  }

  const Arguments& arguments_;
  const MonteCarloRun& run_;
  double interval_;
  std::optional<RunFile> file_;
  std::optional<Progress> progress_;
  std::int64_t resumed_from_ = 0;
  bool is_up_to_date_ = false;
  Stopwatch clock_;
  Stopwatch since_checkpoint_;
};

}  // namespace

std::vector<Option> monte_carlo_options(std::vector<Option> own) {
  own.insert(own.end(),
             {{"samples", "N", "how many to draw, in place of the job's"},
              {"seed", "S", "the random seed, in place of the job's"},
              {"output", "R.h5", "write results and checkpoints; go on from those that it holds"},
              {"overwrite", "", "start again, and replace the output whatever it holds"},
              {"checkpoint-seconds", "S", "the time between checkpoints (default 60)"},
              {"dry-run", "", "check the job, and estimate its time, memory and output size"},
              JSON_OPTION});
  return own;
}

void prepare_for_signals(const Arguments& arguments) {
  if (arguments.has("output") && !arguments.has("dry-run")) stop_on_signals();
}

void apply_sampling_options(const Arguments& arguments, RunGoal& goal, std::uint64_t& seed) {
  goal.samples = arguments.integer("samples", 1, limits::SAMPLES).value_or(goal.samples);
  seed = arguments.integer("seed", 0, INT64_MAX).value_or(seed);
}

ExitStatus run_monte_carlo(const Arguments& arguments, const Ranks& ranks, Experiment& experiment,
                           const MonteCarloRun& run) {
  if (arguments.has("dry-run")) {
    ranks.on_root([&] { print_dry_run(arguments, experiment, run); });
    return ExitStatus::done;
  }
  std::optional<Recorder> recorder;
  std::string is_up_to_date;
  ranks.on_root([&] {
    if (recorder.emplace(arguments, experiment, run).is_up_to_date()) is_up_to_date = "yes";
  });
  ranks.broadcast(is_up_to_date);
  ranks.together([&] { experiment.prepare(); });
  RunState no_state;
  RunListener no_listener;
  if (is_up_to_date.empty() &&
      !run_blocks(ranks, experiment, run.goal, recorder ? recorder->state : no_state,
                  recorder ? *recorder : no_listener)) {
    ranks.on_root([&] { recorder->report_stop(); });
    return ExitStatus::stopped_early;
  }
  ranks.on_root([&] { recorder->finish(experiment); });
  return ExitStatus::done;
}

}  // namespace abic
