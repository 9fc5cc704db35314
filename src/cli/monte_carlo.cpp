#include "abic/cli/monte_carlo.h"

#include <fmt/format.h>

#include "abic/cli/print.h"
#include "abic/cli/process.h"
#include "abic/core/limits.h"
#include "abic/io/base/job_words.h"
#include "abic/io/base/summary.h"
#include "abic/io/results/run_document.h"

namespace abic::cli {
namespace {

// These two put an option in place of the job's key of that name. A bad value of the key is still
// refused, since the job would fail without the option.
void replace_integer(io::JobValue& job, const Arguments& arguments, const std::string& key,
                     std::int64_t least, std::int64_t most) {
  const std::optional<std::int64_t> value = arguments.integer(key, least, most);
  if (!value) return;
  if (const auto own = job.find(key)) own->integer(least, most);
  job = job.with_setting(fmt::format("{}={}", key, *value));
}

void replace_choice(io::JobValue& job, const Arguments& arguments, const std::string& key,
                    const io::Words& words) {
  if (!arguments.choice(key, words)) return;
  if (const auto own = job.find(key)) own->choice(words);
  job = arguments.with_text(key, job);
}

}  // namespace

std::vector<Option> monte_carlo_options(std::vector<Option> own) {
  own.insert(own.end(),
             {{"samples", "N", "how many to draw, in place of the job's"},
              {"seed", "S", "the random seed, in place of the job's"},
              SET_OPTION,
              {"output", "R.h5", "write results and checkpoints; go on from those that it holds"},
              {"overwrite", "", "start again, and replace the output whatever it holds"},
              {"checkpoint-seconds", "S", "the time between checkpoints (default 60)"},
              {"dry-run", "", "check the job, and estimate its time, memory and output size"},
              {"timing", "", "say how long the root spent on merges and checkpoints"},
              JSON_OPTION});
  return own;
}

RunRequest begin_run(const Arguments& arguments, const runner::Ranks& ranks) {
  if (arguments.has("output") && !arguments.has("dry-run")) catch_stop_signals();
  RunRequest request;
  request.options = {.output = arguments.output(),
                     .checkpoint_seconds = arguments.non_negative_number("checkpoint-seconds"),
                     .reports_timing = arguments.has("timing"),
                     .keeps_samples = arguments.has("keep-samples")};
  ranks.on_root([&] {
    io::JobValue& job = request.job = arguments.job();
    // The output keeps the job as the user wrote it, so that it is the same file with any
    // --samples.
    request.options.job_text = job.source_text();
    replace_integer(job, arguments, "samples", 1, limits::SAMPLES);
    replace_integer(job, arguments, "seed", 0, INT64_MAX);
    replace_choice(job, arguments, "optimizer", io::OPTIMIZER_NAMES);
    replace_choice(job, arguments, "sampling", io::SAMPLING_NAMES);
    job = arguments.with_text("problem", job);
  });
  return request;
}

void print_estimate(const Arguments& arguments,
                    const std::optional<runner::CostEstimate>& estimate) {
  if (!estimate) return;
  if (arguments.has("json")) return print_document(io::document_of(*estimate));
  print_text(io::cost_summary(*estimate));
}

void print_timing(const runner::RunReport& report) {
  if (!report.timing) return;
  const auto& [merges, checkpoints] = *report.timing;
  print_note(fmt::format("of {}, the root spent {} on {} merges and {} on {} checkpoints",
                         io::duration_text(report.seconds), io::duration_text(merges.seconds),
                         merges.count, io::duration_text(checkpoints.seconds), checkpoints.count));
}

}  // namespace abic::cli
