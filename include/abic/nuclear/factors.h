// Factors on nuclear data by reaction and energy, as an adjustment gives them or a user types them.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "abic/core/matrix.h"
#include "abic/nuclear/reaction.h"

namespace abic::nuclear {

struct Factor {
  Reaction reaction;
  // In eV.
  double lower = 0;
  double upper = std::numeric_limits<double>::infinity();
  // A linear adjustment can make it negative.
  double value = 1;
};

// For each reaction that is in a lump, the lump's MT.
using Lumps = std::map<Reaction, int>;

// Whether the MT is of something that happens to a neutron, and not a sum or a yield.
bool is_channel(int mt);
// The MT itself, and then each wider one that holds it, as 51, 4, 3 and 1.
std::vector<int> wholes_of(int mt);

// The factor of one reaction at all energies.
struct Steps {
  static constexpr Index NO_ROW = -1;

  // Step i reaches from edges[i] to edges[i + 1]. The edges rise from 0 to infinity.
  std::vector<double> edges;
  // Each step's position in Factors::rows(), and its factor, which is at least 0.
  std::vector<Index> rows;
  std::vector<double> values;

  // An energy on an edge belongs to the step above it, unless only the one below has a row.
  double at(double energy) const;
  bool are_all_one() const;
};

class Factors {
 public:
  // Throws InputError if two rows of one reaction overlap. `place_of` takes a row's position.
  Factors(std::vector<Factor> rows, Lumps lumps, const std::function<std::string(Index)>& place_of);

  const std::vector<Factor>& rows() const { return rows_; }
  const Lumps& lumps() const { return lumps_; }
  bool has(const Nuclide& nuclide) const;

  // At each energy the narrowest reaction that has a row counts: this one, its lump, or a whole.
  Steps steps_of(const Reaction& reaction) const;

 private:
  Index row_at(const Reaction& reaction, double energy) const;

  std::vector<Factor> rows_;
  Lumps lumps_;
  // Each reaction's rows, by rising energy.
  std::map<Reaction, std::vector<Index>> by_reaction_;
};

}  // namespace abic::nuclear
