#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace abic::runner {

// Sums over samples. Two tallies merge by addition, so the runner needs to know no more.
using Tally = std::vector<double>;

// Work that comes in numbered samples, each of which depends on nothing but its number.
class Workload {
 public:
  virtual ~Workload() = default;

  // It may depend on the job, but not on the ranks or the number of samples. A block should take
  // between a millisecond and a second, since messages and signals are seen between blocks.
  virtual std::int64_t block_size() const = 0;
  // A resumed run keeps the size that it began with, which another release may have chosen.
  virtual void set_block_size(std::int64_t /*size*/) {}
  virtual std::size_t tally_size() const = 0;
  // The lower and the upper end of each histogram in a tally, once prepare() has chosen them.
  // Counts add up only on one axis, so all ranks take the root's, and a resumed run those that it
  // stored.
  virtual std::vector<double> histogram_ranges() const { return {}; }
  virtual void set_histogram_ranges(std::span<const double> /*ranges*/) {}
  // The numbers kept for each sample, if any.
  virtual std::size_t record_size() const { return 0; }

  // Set-up that is too slow to do before the input and the output have passed their checks. Every
  // rank calls it once, before its first block.
  virtual void prepare() {}

  // Runs `count` samples from `first`, which starts a block. It adds to `tally`, which comes as
  // zeros, and fills `records`, which has room for `count` of them.
  virtual void run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                         std::span<double> records) = 0;

  // The largest relative standard error among the results that `precision` is about.
  virtual double relative_error(const Tally& /*tally*/, std::int64_t /*samples*/) const {
    return 0;
  }
};

}  // namespace abic::runner
