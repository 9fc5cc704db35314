// What SCALE's sensitivity files have in common, as text and as HDF5.
#pragma once

#include <set>
#include <string>

#include "abic/nuclear/sensitivities.h"

namespace abic::io {

// Gathers a file's profiles. The reader adds the place to an InputError of any step but the last.
class SdfProfiles {
 public:
  explicit SdfProfiles(const std::string& file);

  // From the lowest energy up, as are the values of profiles.
  void set_boundaries(const Vector& energies);
  // Checks a profile against the sum that the file gives.
  static void require_sum(const Vector& values, double sum);
  // Two profiles of the whole system with one reaction are added.
  void add(const nuclear::Reaction& reaction, const Vector& values, bool is_of_whole_system);
  // For files that were written end to end: takes the reactions that are not here yet.
  void merge(SdfProfiles later);

  nuclear::Sensitivities& file() { return file_; }
  nuclear::Sensitivities finish() &&;

 private:
  nuclear::Sensitivities file_;
  // The reactions that have a profile for one mixture or region.
  std::set<nuclear::Reaction> in_regions_;
};

}  // namespace abic::io
