#include <fmt/format.h>
#include <sys/resource.h>

#include <bit>

#include "abic/cli/monte_carlo.h"
#include "abic/cli/print.h"
#include "abic/runner/ledger.h"

namespace abic::cli {
namespace {

constexpr double PILOT_SECONDS = 0.5;
// HDF5's own structures, and the summary.
constexpr double FILE_OVERHEAD_BYTES = 20e3;
// What HDF5 and MPI take once they start.
constexpr double LIBRARY_BYTES = 12e6;

struct Pilot {
  std::int64_t samples = 0;
  double seconds = 0;
  runner::Tally tally;
};

Pilot run_pilot(runner::Workload& workload, std::int64_t most) {
  Pilot pilot;
  runner::TallyTree tree;
  while (pilot.samples < most && pilot.seconds < PILOT_SECONDS) {
    runner::Chunk run;
    run.first_block = tree.blocks();
    run.blocks = 1;
    run.samples = std::min(workload.block_size(), most - pilot.samples);
    runner::ChunkInProgress block(std::move(run));
    block.do_block(workload);
    runner::Chunk done = std::move(block).finished();
    tree.append(1, std::move(done.tally));
    pilot.samples += done.samples;
    pilot.seconds += done.seconds;
  }
  pilot.tally = tree.total(runner::Tally(workload.tally_size()));
  return pilot;
}

// A standard error falls as the square root of the samples.
double samples_needed(const runner::Workload& workload, const runner::RunGoal& goal,
                      const Pilot& pilot) {
  const auto cap = static_cast<double>(goal.samples);
  if (goal.precision <= 0) return cap;
  const double excess = workload.relative_error(pilot.tally, pilot.samples) / goal.precision;
  const double needed = std::ceil(excess * excess * static_cast<double>(pilot.samples));
  return std::min(cap, std::max(needed, static_cast<double>(goal.fewest_samples)));
}

double peak_memory_bytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

std::string bytes_text(double bytes) {
  if (bytes < 0x1p20) return fmt::format("{:.0f} KiB", std::ceil(bytes / 0x1p10));
  return bytes < 0x1p30 ? fmt::format("{:.1f} MiB", bytes / 0x1p20)
                        : fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

}  // namespace

void print_dry_run(const Arguments& arguments, runner::Workload& workload,
                   const MonteCarloRun& run) {
  std::int64_t done = 0;
  if (arguments.has("output")) {
    done = io::RunFile(arguments.output_request(run.inputs), run.layout(workload), run.goal.samples)
               .stored_state()
               .samples;
  }
  workload.prepare();
  const Pilot pilot = run_pilot(workload, run.goal.samples);
  const double samples =
      std::max(samples_needed(workload, run.goal, pilot), static_cast<double>(done));
  const double seconds_each = pilot.seconds / static_cast<double>(pilot.samples);
  const double seconds = seconds_each * (samples - static_cast<double>(done));

  const auto blocks = static_cast<std::uint64_t>(samples) / workload.block_size();
  const double tally_bytes = sizeof(double) * static_cast<double>(workload.tally_size());
  double matrix_bytes = 0;
  for (const auto& named : run.identity.covariances) {
    matrix_bytes += sizeof(double) * static_cast<double>(named.second.size());
  }
  // One tally for each subtree and the partial block, and two for the results drawn from them.
  const double output_bytes =
      FILE_OVERHEAD_BYTES + 1.5 * matrix_bytes + tally_bytes * (std::popcount(blocks) + 3) +
      sizeof(double) * static_cast<double>(workload.record_size()) * samples;
  // A checkpoint makes two copies of the tree.
  const double memory_bytes = peak_memory_bytes() + LIBRARY_BYTES +
                              3 * tally_bytes * static_cast<double>(std::bit_width(blocks));
  const double root_bytes = runner::Ledger::OPEN_CHUNKS_PER_RANK * tally_bytes;

  if (arguments.has("json")) {
    return print_json({{"samples", static_cast<std::int64_t>(samples)},
                       {"resumed_from", done},
                       {"pilot_samples", pilot.samples},
                       {"seconds_per_sample", seconds_each},
                       {"core_hours", seconds / 3600},
                       {"memory_bytes", std::llround(memory_bytes)},
                       {"root_bytes_per_rank", std::llround(root_bytes)},
                       {"output_bytes", std::round(output_bytes)}});
  }
  print_line(fmt::format("The job is sound. Estimates from a pilot of {} samples:", pilot.samples));
  PrintedTable table({"samples", fmt::format("{:.0f}, of which {} are done", samples, done)}, 2);
  table.add_row(
      {"core-hours", fmt::format("{:.3g} ({} on one core, {:.3g} µs a sample)", seconds / 3600,
                                 duration_text(seconds), 1e6 * seconds_each)});
  table.add_row({"memory", fmt::format("{} a rank; the root needs up to {} more for each rank",
                                       bytes_text(memory_bytes), bytes_text(root_bytes))});
  table.add_row({"output", bytes_text(output_bytes) +
                               (run.kept_fields.empty() ? "" : ", and as much again at the end")});
  table.print();
}

}  // namespace abic::cli
