// The adjusted covariance M' of some nuclides, on the library's groups, to be the next prior.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "abic/nuclear/adjusted_data.h"

namespace abic::nuclear {

// What a covariance file is to hold.
struct CovarianceChoice {
  // Rising.
  std::vector<Index> parameters;
  // In order, with the MTs that the library had for them.
  std::vector<Reaction> reactions;
  // Each parameter's position among the reactions.
  std::vector<Index> reaction_of;
  // The chosen nuclides' other reactions, which an import would drop or take for something else.
  std::vector<std::string> left_out;
};

// A name is "all", or one as U-235, u235 or 92235. Throws InputError for one that the data lack.
CovarianceChoice choose_nuclides(const AdjustedData& data, const std::vector<std::string>& names);

// M' = M − (W H)'(W H) + (D H)'(D H).
struct PosteriorFactors {
  std::shared_ptr<const covariance::Prior> prior;
  // Only the columns of H that belong to the chosen parameters.
  Matrix cross_covariance;
  Matrix whitener, spread;
};

struct GroupCovariance {
  // In eV, rising.
  Vector boundaries;
  std::vector<Reaction> reactions;
  // Relative, with a row for each group of each reaction in turn.
  Matrix values;
  // The values that it is relative to, as far as they are known.
  std::map<Reaction, Vector> group_values;
  Lumps lumps;
  // What the targets' sds would be with this covariance, and all else as it was before. It is NaN
  // if the data have no g.
  Vector target_sd;
  std::vector<std::string> notes;

  Index groups() const { return boundaries.size() - 1; }
  MatrixView block(Index first, Index second) const {
    return values.block(first * groups(), second * groups(), groups(), groups());
  }
};

GroupCovariance adjusted_covariance(const AdjustedData& data, const CovarianceChoice& choice,
                                    const PosteriorFactors& posterior);

}  // namespace abic::nuclear
