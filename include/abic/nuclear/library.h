#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "abic/nuclear/data.h"

namespace abic::nuclear {

// Whether this reaction is a sum of others, as the total is.
bool is_sum(int mt);

// The covariances of many tapes, as one set of reactions in which nothing is counted twice: no
// sums, no parts of a reaction that is there whole, and one nu-bar a nuclide, labelled 452.
class CovarianceLibrary {
 public:
  // The first is not after the second.
  using Pair = std::pair<Reaction, Reaction>;

  // Throws InputError if the grids differ, or two tapes disagree on one nuclide's block.
  explicit CovarianceLibrary(std::vector<TapeMaterial> materials);

  const Vector& boundaries() const { return materials_.front().boundaries; }
  Index groups() const { return materials_.front().groups(); }

  bool has(const Reaction& reaction) const { return blocks_.contains({reaction, reaction}); }
  // Those whose block is not zero, in order.
  std::vector<Pair> pairs() const;
  Matrix relative_covariance(const Pair& pair) const;
  // s' C s, for the reaction's own block as its tape has it.
  double variance_from(const Reaction& reaction, const Vector& profile) const;
  const TapeMaterial& material_of(const Reaction& reaction) const;

  // What the user should know.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Entry {
    std::size_t material = 0;
    std::size_t block = 0;
    // The nuclide of the block's columns.
    Nuclide partner;
    bool is_transposed = false;
  };

  void require_one_grid() const;
  void collect_blocks();
  void add(const Entry& entry);
  void keep_independent_reactions();
  Matrix matrix_of(const Entry& entry) const;
  Vector inverse_group_values(const Reaction& reaction, const TapeMaterial& user) const;

  std::vector<TapeMaterial> materials_;
  std::map<Pair, Entry> blocks_;
  std::vector<std::string> notes_;
};

}  // namespace abic::nuclear
