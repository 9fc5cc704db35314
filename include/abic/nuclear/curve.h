// Functions of energy as evaluations give them, such as nu-bar and yields. Energies are in eV.
#pragma once

#include <functional>
#include <vector>

namespace abic::nuclear {

struct Curve {
  // The energies do not fall. Beyond them the curve keeps its first or last value.
  std::vector<double> energies, values;
  // ENDF's interpolation law from each point to the next. With none, all are linear.
  std::vector<int> laws = {};
  // In place of the points: a polynomial in MeV, from the constant up.
  std::vector<double> coefficients = {};

  double operator()(double energy) const;
};

// A jump is tabulated as two points, each this share of the energy away from it.
inline constexpr double HALF_JUMP = 1e-7;

// The function at these energies, and at as many between them as straight lines need to follow it.
Curve tabulated(const std::function<double(double)>& function, std::vector<double> energies);

}  // namespace abic::nuclear
