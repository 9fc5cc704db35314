// What a Monte Carlo run would cost.

#include <algorithm>
#include <bit>
#include <cmath>

#include "abic/core/interruption.h"
#include "abic/core/memory.h"
#include "abic/runner/ledger.h"
#include "api/monte_carlo_plan.h"

namespace abic::api {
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
    throw_if_stopped();
    runner::Chunk chunk;
    chunk.first_block = tree.blocks();
    chunk.blocks = 1;
    chunk.samples = std::min(workload.block_size(), most - pilot.samples);
    runner::ChunkInProgress block(std::move(chunk));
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

// One tally for each subtree and the partial block, two for the results drawn from them, and the
// identity's matrices with the true Vm and its correlations.
double output_bytes(const runner::Workload& workload, const MonteCarloPlan& plan, double samples) {
  const auto blocks = static_cast<std::uint64_t>(samples) / workload.block_size();
  double numbers = static_cast<double>(workload.tally_size()) * (std::popcount(blocks) + 3) +
                   static_cast<double>(workload.record_size()) * samples;
  for (const auto& [name, matrix] : plan.identity.covariances) {
    numbers += 1.5 * static_cast<double>(matrix.size());
  }
  return std::round(FILE_OVERHEAD_BYTES + sizeof(double) * numbers);
}

}  // namespace

std::optional<runner::CostEstimate> estimate_cost(runner::Workload& workload,
                                                  const MonteCarloPlan& plan,
                                                  const Context& context) {
  if (!context.ranks.is_root()) return std::nullopt;
  std::int64_t done = 0;
  if (plan.options.output) {
    const io::RunFile file(plan.request(), plan.layout(workload), plan.goal.samples);
    done = file.stored_state().samples;
  }
  workload.prepare();
  const Pilot pilot = run_pilot(workload, plan.goal.samples);
  const double samples =
      std::max(samples_needed(workload, plan.goal, pilot), static_cast<double>(done));
  const double seconds_each = pilot.seconds / static_cast<double>(pilot.samples);

  const auto blocks = static_cast<std::uint64_t>(samples) / workload.block_size();
  const double tally_bytes = sizeof(double) * static_cast<double>(workload.tally_size());
  // The tree has up to one tally for each bit of the blocks, and a checkpoint makes two copies.
  const double tree_bytes = 3 * tally_bytes * static_cast<double>(std::bit_width(blocks));
  return runner::CostEstimate{
      .samples = static_cast<std::int64_t>(samples),
      .resumed_from = done,
      .pilot_samples = pilot.samples,
      .seconds_per_sample = seconds_each,
      .core_hours = seconds_each * (samples - static_cast<double>(done)) / 3600,
      .memory_bytes = std::llround(peak_memory_bytes() + LIBRARY_BYTES + tree_bytes),
      .root_bytes_per_rank = std::llround(runner::Ledger::OPEN_CHUNKS_PER_RANK * tally_bytes),
      .output_bytes = output_bytes(workload, plan, samples),
      .keeps_samples = !plan.kept_fields.empty()};
}

}  // namespace abic::api
