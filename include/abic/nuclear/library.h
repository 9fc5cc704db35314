#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "abic/nuclear/covariances.h"

namespace abic::nuclear {

// The covariances of many files, as one set of reactions in which nothing is counted twice: no
// sums, no parts of a reaction that is there whole, and one nu-bar a nuclide, labelled 452.
class CovarianceLibrary {
 public:
  // The reactions of a block's rows and columns. The first is not after the second.
  using Pair = std::pair<Reaction, Reaction>;

  // Throws InputError if the grids differ, or two sets disagree on one nuclide's block.
  explicit CovarianceLibrary(std::vector<CovarianceSet> sets);

  const Vector& boundaries() const { return sets_.front().boundaries; }
  Index groups() const { return sets_.front().groups(); }

  bool has(const Reaction& reaction) const { return blocks_.contains({reaction, reaction}); }
  bool has(const Nuclide& nuclide) const;
  // The pairs whose block is not zero, in order.
  std::vector<Pair> pairs() const;
  Matrix relative_covariance(const Pair& pair) const;
  // s' C s, for the reaction's own block C as its file has it.
  double variance_from(const Reaction& reaction, const Vector& profile) const;
  // The set that gave the reaction's own block.
  const CovarianceSet& set_of(const Reaction& reaction) const;
  // Whether the reaction's own block is that of its prompt neutrons alone.
  bool is_prompt(const Reaction& reaction) const;
  // The reaction's cross section, nu-bar or spectrum by group, or null if no file gives it.
  const Vector* group_values(const Reaction& reaction) const;

  // The reaction whose covariance this one has: itself, or the lump that it is in.
  std::optional<Reaction> holder_of(const Reaction& reaction) const;
  // For a reaction such as inelastic scattering, whose parts are in lumps: the share, in each
  // group, of each holder of the parts that are not in `known_parts`. It is empty if the holders do
  // not make up the whole, or lack the cross sections by which to share it.
  std::map<Reaction, Vector> shares_of(const Reaction& whole,
                                       const std::set<int>& known_parts) const;

  // What the user should know.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  // Where a block is, and how to turn it into the covariance of its pair.
  struct Entry {
    std::size_t set = 0;
    std::size_t block = 0;
    bool is_absolute = false;
    bool is_transposed = false;
  };

  void require_one_grid() const;
  void name_partner_materials();
  bool is_absolute(const CovarianceSet& set, const CovarianceBlock& block);
  void add(Entry entry);
  void collect_lumps();
  std::optional<Reaction> label_of(const Reaction& reaction) const;
  void keep_independent_reactions();
  const CovarianceBlock& block_of(const Entry& entry) const;
  Matrix matrix_of(const Entry& entry) const;
  Vector relative_scale(const Reaction& reaction, const Entry& entry) const;

  std::vector<CovarianceSet> sets_;
  std::map<Pair, Entry> blocks_;
  // For each reaction that has its covariance from a lump, the lump's MT.
  std::map<Reaction, int> lumps_;
  std::vector<std::string> notes_;
};

}  // namespace abic::nuclear
