#include "abic/nuclear/curve.h"

#include <algorithm>
#include <cmath>

#include "abic/core/interruption.h"

namespace abic::nuclear {
namespace {

// ENDF's interpolation laws.
enum Law { histogram = 1, linear, linear_in_log_energy, log_linear, log_log };

// Evaluations have no more digits.
constexpr double TOLERANCE = 1e-7;
// Enough to narrow any interval down to a jump.
constexpr int MOST_HALVINGS = 40;

// Adds points above the curve's last, up to `energy`.
void extend(Curve& curve, const std::function<double(double)>& function, double energy,
            int halvings) {
  const double last = curve.energies.back(), middle = (last + energy) / 2;
  const double value = function(energy), wanted = function(middle);
  const double miss = std::abs((curve.values.back() + value) / 2 - wanted);
  const bool has_room = halvings < MOST_HALVINGS && energy - last > 3 * HALF_JUMP * energy;
  if (has_room && miss > TOLERANCE * std::max(std::abs(wanted), 1e-3)) {
    extend(curve, function, middle, halvings + 1);
    return extend(curve, function, energy, halvings + 1);
  }
  curve.energies.push_back(energy);
  curve.values.push_back(value);
}

}  // namespace

double Curve::operator()(double energy) const {
  if (energies.empty()) {
    double sum = 0;
    for (auto term = coefficients.rbegin(); term != coefficients.rend(); ++term) {
      sum = sum * energy / 1e6 + *term;
    }
    return sum;
  }
  const auto above = std::ranges::upper_bound(energies, energy);
  if (above == energies.begin()) return values.front();
  if (above == energies.end()) return values.back();
  const auto i = above - energies.begin() - 1;
  const int law = laws.empty() ? linear : laws[i];
  if (law == histogram) return values[i];
  const bool is_log_energy = (law == linear_in_log_energy || law == log_log) && energies[i] > 0;
  const double share = is_log_energy
                           ? std::log(energy / energies[i]) / std::log(*above / energies[i])
                           : (energy - energies[i]) / (*above - energies[i]);
  const bool is_log_value = law >= log_linear && values[i] > 0 && values[i + 1] > 0;
  return is_log_value ? values[i] * std::pow(values[i + 1] / values[i], share)
                      : std::lerp(values[i], values[i + 1], share);
}

Curve tabulated(const std::function<double(double)>& function, std::vector<double> energies) {
  std::ranges::sort(energies);
  Curve curve{{energies.front()}, {function(energies.front())}};
  for (const double energy : energies) {
    throw_if_stopped();
    // Nearer points would be printed as one.
    if (energy > curve.energies.back() * (1 + HALF_JUMP / 100)) extend(curve, function, energy, 0);
  }
  return curve;
}

}  // namespace abic::nuclear
