#include "io/formats/sdf_profiles.h"

#include <cmath>

#include "abic/core/error.h"

namespace abic::io {

SdfProfiles::SdfProfiles(const std::string& file) {
  file_.source = file;
  // SCALE's TSAR divides the sensitivities of a reactivity by its absolute value.
  file_.is_relative_to_magnitude = true;
}

void SdfProfiles::set_boundaries(const Vector& energies) {
  const Index groups = energies.size() - 1;
  if (!energies.allFinite() || energies[0] < 0 ||
      (energies.tail(groups).array() <= energies.head(groups).array()).any()) {
    throw InputError("the energy boundaries must fall from the highest to the lowest");
  }
  file_.boundaries = energies;
}

void SdfProfiles::require_sum(const Vector& values, double sum) {
  // Converters that do not compute the sum leave a zero, and some print only five digits.
  const bool agrees = sum == 0 || std::abs(values.sum() - sum) <= 2e-4 * values.lpNorm<1>() + 1e-10;
  if (agrees && values.allFinite()) return;
  throw InputError(
      "this profile's groups sum to {:.6g}, but the file gives its sum as {:.6g}; it is damaged",
      values.sum(), sum);
}

void SdfProfiles::add(const nuclear::Reaction& reaction, const Vector& values,
                      bool is_of_whole_system) {
  if (is_of_whole_system) {
    const auto [entry, is_new] = file_.profiles.emplace(reaction, values);
    if (!is_new) entry->second += values;
  } else if (!values.isZero(0)) {
    in_regions_.insert(reaction);
  }
}

void SdfProfiles::merge(SdfProfiles later) {
  in_regions_.merge(later.in_regions_);
  if (later.file_.profiles.empty()) return;
  const Vector& energies = later.file_.boundaries;
  if (file_.profiles.empty()) file_.boundaries = energies;
  if (energies.size() != file_.boundaries.size() || energies != file_.boundaries ||
      later.file_.value != file_.value) {
    throw InputError(
        "a second file begins here, with other groups or another k-eff; keep only one of them");
  }
  file_.profiles.merge(later.file_.profiles);
}

nuclear::Sensitivities SdfProfiles::finish() && {
  if (file_.profiles.empty()) {
    throw InputError::at(file_.source,
                         "has profiles only for single mixtures or regions, and none for the "
                         "whole system (unit 0, region 0)");
  }
  for (const nuclear::Reaction& reaction : in_regions_) {
    if (file_.profiles.contains(reaction)) continue;
    file_.passed_over.push_back(nuclear::reaction_name(reaction) + " (in single regions only)");
  }
  return std::move(file_);
}

}  // namespace abic::io
