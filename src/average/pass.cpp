#include "abic/average/pass.h"

#include <algorithm>

#include "abic/core/interruption.h"
#include "abic/core/progress.h"
#include "abic/runner/runner.h"

namespace abic::average {
namespace {

// A small fit takes 5 to 20 µs, so the runner's few µs for a block are a hundredth of its time.
constexpr Index ITEMS_PER_BLOCK = 32;
// Blocks are shorter where there are few items, which may each be slow, or where their records
// would take more than 8 MB.
constexpr Index FEWEST_BLOCKS = 64;
constexpr Index NUMBERS_PER_BLOCK = 1'000'000;

// The runner's samples are the items, and it keeps their records in order on any number of ranks.
class PassWorkload : public runner::Workload, public runner::RunListener {
 public:
  explicit PassWorkload(const Pass& pass) : pass_(pass), stage_({pass.unit, pass.items}) {}

  std::int64_t block_size() const override {
    const Index fitting = NUMBERS_PER_BLOCK / static_cast<Index>(record_size());
    return std::clamp<Index>(std::min(fitting, pass_.items / FEWEST_BLOCKS), 1, ITEMS_PER_BLOCK);
  }
  std::size_t tally_size() const override { return 0; }
  std::size_t record_size() const override { return pass_.record_size; }

  void run_block(std::int64_t first, std::int64_t count, std::span<double> /*tally*/,
                 std::span<double> records) override {
    for (Index i = 0; i < count; ++i) {
      throw_if_stopped();
      pass_.describe(first + i, records.subspan(i * record_size(), record_size()));
    }
  }

  void keep(std::span<const double> records) override {
    for (std::size_t start = 0; start < records.size(); start += record_size()) {
      pass_.take(taken_++, records.subspan(start, record_size()));
    }
  }

  void advanced(const runner::RunState& /*state*/) override { stage_.reach(taken_); }

 private:
  const Pass& pass_;
  Stage stage_;
  Index taken_ = 0;
};

}  // namespace

void run_pass(const runner::Ranks& ranks, const Pass& pass) {
  if (pass.items == 0) return;
  PassWorkload workload(pass);
  runner::RunState state;
  if (ranks.size() > 1) return runner::run_blocks(ranks, workload, {pass.items}, state, workload);

  // A closure test makes several short passes for each data set, so they spare the runner's set-up.
  const Index block = workload.block_size();
  std::vector<double> records(block * pass.record_size);
  for (Index first = 0; first < pass.items; first += block) {
    const Index count = std::min(block, pass.items - first);
    workload.run_block(first, count, {}, records);
    workload.keep(std::span(records).first(count * pass.record_size));
    workload.advanced(state);
  }
}

}  // namespace abic::average
