// What a continuous-energy library did not take of its factors, and what that costs the targets.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "abic/nuclear/adjusted_data.h"

namespace abic::nuclear {

// What became of the factors in all the tables.
class AppliedFactors {
 public:
  explicit AppliedFactors(const Factors& factors) : factors_(factors) {}

  // `achieved` is that of the table's TableChange. Of several tables the worst counts.
  void add_table(const Nuclide& nuclide, const std::map<Index, double>& achieved);

  const Factors& factors() const { return factors_; }
  const std::set<Nuclide>& nuclides() const { return nuclides_; }
  const std::map<Index, double>& achieved() const { return achieved_; }

 private:
  const Factors& factors_;
  std::set<Nuclide> nuclides_;
  std::map<Index, double> achieved_;
};

struct Loss {
  // A nuclide, a reaction, or "all reactions".
  std::string name;
  std::string cause;
  // The largest difference between a factor and what was applied.
  double largest = 0;
  // For each target: the shift that is lost, and that as a part of its whole shift.
  Vector shift, share;
};

struct Losses {
  // The largest comes first.
  std::vector<Loss> losses;
  // For each target: its shift under the factors, what the tables give of it, and the part lost.
  Vector shift, applied_shift, lost_share;
  std::vector<std::string> notes;
};

// The factors must be those of `data`. Without data, or without their g, no target is considered.
Losses losses_of(const AppliedFactors& applied, const AdjustedData* data);

}  // namespace abic::nuclear
