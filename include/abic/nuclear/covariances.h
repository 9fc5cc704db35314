// Covariances as a file of any format gives them, before any matching. Group boundaries are in eV,
// and they and all group values run from the lowest energy up.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abic/core/matrix.h"
#include "abic/nuclear/reaction.h"

namespace abic::nuclear {

// The covariance of one reaction, by rows, with another, by columns. It is not all zero.
struct CovarianceBlock {
  // A stretch of one row. What no band covers is zero.
  struct Band {
    Index row = 0;
    Index first_column = 0;
    Vector values;
  };

  Reaction rows;
  Reaction columns;
  std::vector<Band> bands = {};
  // The ENDF material number of the columns' nuclide, where the file gives no more than that.
  std::optional<int> column_mat = {};
  // If the block is absolute, it is of the group values per eV, as NJOY's spectra are.
  bool is_of_densities = false;

  double sum() const;
  double largest_entry() const;
  Matrix dense(Index groups) const;
};

// Whether a block that was just read is to be kept.
using BlockFilter = std::function<bool(const CovarianceBlock&)>;

// Blocks on one group structure, such as one material of an ERRORR tape.
struct CovarianceSet {
  // The file and the line.
  std::string source;
  Vector boundaries;
  // The set's nuclides by their ENDF material numbers, if it has those.
  std::map<int, Nuclide> materials;
  std::vector<CovarianceBlock> blocks;
  // Cross sections in barns, nu-bar, or the share of a spectrum in each group.
  std::map<Reaction, Vector> group_values;
  // For each reaction that has its covariance in a lump, the lump's MT.
  std::map<Reaction, int> lumps;
  // Whether the blocks are absolute, where the format or the user says.
  std::optional<bool> is_absolute;
  // Whether export wrote it, so that it belongs with adjusted values.
  bool is_adjusted = false;
  // The names of covariances that are not zero, yet are of nothing that a sensitivity could match.
  std::vector<std::string> passed_over;
  // What else the user should know. Each reads on from the source.
  std::vector<std::string> notes;

  Index groups() const { return boundaries.size() - 1; }
  // Makes all the set's own nuclides that isomeric state.
  void set_isomer(int isomer);
};

}  // namespace abic::nuclear
