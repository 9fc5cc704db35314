#include <fmt/format.h>
#include <sys/resource.h>

#include <bit>

#include "abic/cli/monte_carlo.h"
#include "abic/cli/print.h"
#include "abic/cli/progress.h"

namespace abic {
namespace {

constexpr double PILOT_SECONDS = 0.5;
// HDF5's own structures, and the summary.
constexpr double FILE_OVERHEAD_BYTES = 40e3;

struct Pilot {
  std::int64_t samples = 0;
  double seconds = 0;
  Tally tally;
};

Pilot run_pilot(Experiment& experiment, std::int64_t most) {
  Pilot pilot{0, 0, Tally(experiment.tally_size())};
  const Stopwatch clock;
  while (pilot.samples < most && clock.seconds() < PILOT_SECONDS) {
    const std::int64_t count = std::min(experiment.block_size(), most - pilot.samples);
    std::vector<double> records(count * experiment.record_size());
    experiment.run_block(pilot.samples, count, pilot.tally, records);
    pilot.samples += count;
  }
  pilot.seconds = clock.seconds();
  return pilot;
}

double peak_memory_bytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

std::string bytes_text(double bytes) {
  return bytes < 0x1p30 ? fmt::format("{:.1f} MiB", bytes / 0x1p20)
                        : fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

}  // namespace

void print_dry_run(const Arguments& arguments, Experiment& experiment, const MonteCarloRun& run) {
  std::int64_t done = 0;
  if (arguments.has("output")) {
    done = RunFile(arguments.output_request(run.inputs), run.layout(experiment), run.goal.samples)
               .stored_state()
               .samples;
  }
  experiment.prepare();
  const Pilot pilot = run_pilot(experiment, run.goal.samples);
  auto samples = static_cast<double>(run.goal.samples);
  if (run.goal.precision > 0) {
    const double excess =
        experiment.relative_error(pilot.tally, pilot.samples) / run.goal.precision;
    samples = std::min(samples, std::ceil(excess * excess * static_cast<double>(pilot.samples)));
  }
  const double seconds_each = pilot.seconds / static_cast<double>(pilot.samples);
  const double seconds = seconds_each * std::max(0.0, samples - static_cast<double>(done));
  // One tally for each level of the tree, the partial block's, and the histograms drawn from them.
  const int tallies =
      std::popcount(static_cast<std::uint64_t>(samples) / experiment.block_size()) + 2;
  double numbers = static_cast<double>(experiment.tally_size()) * tallies +
                   static_cast<double>(experiment.record_size()) * samples;
  for (const auto& named : run.identity.covariances) {
    numbers += static_cast<double>(named.second.size());
  }
  const double output_bytes = FILE_OVERHEAD_BYTES + sizeof(double) * numbers;

  if (arguments.has("json")) {
    return print_json({{"samples", static_cast<std::int64_t>(samples)},
                       {"resumed_from", done},
                       {"pilot_samples", pilot.samples},
                       {"seconds_per_sample", seconds_each},
                       {"core_hours", seconds / 3600},
                       {"memory_bytes", std::llround(peak_memory_bytes())},
                       {"output_bytes", std::round(output_bytes)}});
  }
  print_line(fmt::format("The job is sound. Estimates from a pilot of {} samples:", pilot.samples));
  PrintedTable table({"samples", fmt::format("{:.0f}, of which {} are done", samples, done)}, 2);
  table.add_row(
      {"core-hours", fmt::format("{:.3g} ({} on one core, {:.3g} µs a sample)", seconds / 3600,
                                 duration_text(seconds), 1e6 * seconds_each)});
  table.add_row({"memory", bytes_text(peak_memory_bytes()) + " a rank"});
  table.add_row({"output", bytes_text(output_bytes) +
                               (run.kept_fields.empty() ? "" : ", and as much again at the end")});
  table.print();
}

}  // namespace abic
