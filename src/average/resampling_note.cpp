#include "abic/average/resampling_note.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "abic/core/weights.h"

namespace abic::average {
namespace {

// Fewer degrees of freedom say little of the size of χ².
constexpr double FEWEST_DOF = 1.5;
// The best p-value of all candidates is not believed this near to 0 or to 1.
constexpr double UNLIKELY = 1e-4;
// Nor is a mistake, unless what is left after mending it has at least this chance.
constexpr double FAIR_CHANCE = 3e-3;

constexpr std::array<Resampling, 3> KINDS = {Resampling::none, Resampling::jackknife,
                                             Resampling::bootstrap};
constexpr std::array<const char*, 3> KIND_NAMES = {"raw samples", "jackknife replicas",
                                                   "bootstrap replicas"};
constexpr std::array<const char*, 3> REMEDIES = {
    "leave out \"resampled\"", "give resampled = \"jackknife\"", "give resampled = \"bootstrap\""};

// The covariance of the mean, over that of so many rows.
double covariance_scale(Resampling kind, double rows) {
  if (kind == Resampling::bootstrap) return 1;
  return kind == Resampling::none ? 1 / rows : (rows - 1) * (rows - 1) / rows;
}

// The fit with the best p-value if the covariance were so many times as large.
struct BestFit {
  BestFit(const FitTable& fits, double growth) {
    double lowest = INFINITY;
    for (Index row = 0; row < fits.size(); ++row) {
      const auto [own_chi2, own_dof] = fits.standard_chi2(row);
      // The normal deviate of Wilson and Hilferty ranks the fits as their p-values do, for less.
      const double variance = 2 / (9 * own_dof);
      const double deviate =
          (std::cbrt(own_chi2 / growth / own_dof) - 1 + variance) / std::sqrt(variance);
      if (!(own_dof >= FEWEST_DOF && deviate < lowest)) continue;
      lowest = deviate;
      chi2 = own_chi2 / growth;
      dof = own_dof;
      largest_share = fits.values(row, FitTable::LARGEST_TERM) / fits.values(row, FitTable::CHI2);
    }
  }

  double p_value() const { return std::isfinite(chi2) ? chi2_p_value(chi2, dof) : NAN; }
  // Noise spreads over the terms of χ², whereas a wrong model mostly fails in a few.
  bool is_like_noise() const {
    const double chance_of_share = dof * std::pow(1 - largest_share, (dof - 1) / 2);
    return p_value() > FAIR_CHANCE && p_value() < 1 - UNLIKELY && chance_of_share > FAIR_CHANCE;
  }

  // They are NaN if no fit has enough degrees of freedom.
  double chi2 = NAN;
  double dof = NAN;
  double largest_share = NAN;
};

}  // namespace

std::optional<std::string> note_on_resampling(const Results& results) {
  if (!results.fitted) return std::nullopt;
  const std::vector<Ensemble>& ensembles = results.fitted->ensembles;
  const Resampling stated = ensembles.front().given_as;
  double rows = 0;
  for (const Ensemble& ensemble : ensembles) {
    if (ensemble.given_as != stated || ensemble.rows == 0) return std::nullopt;
    rows += static_cast<double>(ensemble.rows) / static_cast<double>(ensembles.size());
  }
  const BestFit as_stated(results.fits, 1);
  const bool is_too_large = as_stated.p_value() < UNLIKELY;
  // An SVD cut makes χ² too small by itself.
  const bool is_too_small =
      as_stated.p_value() > 1 - UNLIKELY && results.fitted->analysis.svd_cut == 0;

  std::vector<std::string> cases;
  double largest_growth = 0;
  for (std::size_t i = 0; i < KINDS.size(); ++i) {
    const double growth = covariance_scale(KINDS[i], rows) / covariance_scale(stated, rows);
    // With errors that are far too large, the priors pull on the fits and add to χ², so it need not
    // be as small as the mistake alone would make it.
    const bool is_likely =
        growth > 1
            ? is_too_large && BestFit(results.fits, growth).is_like_noise()
            : growth < 1 && is_too_small && as_stated.chi2 < std::sqrt(growth) * as_stated.dof;
    if (!is_likely) continue;
    largest_growth = std::max(largest_growth, growth);
    cases.push_back(fmt::format("if they are {}, {}", KIND_NAMES[i], REMEDIES[i]));
  }
  if (cases.empty()) return std::nullopt;
  // A wrong model easily makes χ² N times too large, but hardly N² times and like noise.
  const bool may_be_the_models = is_too_large && largest_growth < 2 * rows;
  return fmt::format("{}χ² is far too {}, as it would be if the rows of the data were not {}: {}.",
                     may_be_the_models ? "None of the candidates fits the data. Their " : "",
                     is_too_large ? "large" : "small", KIND_NAMES[static_cast<std::size_t>(stated)],
                     fmt::join(cases, "; "));
}

}  // namespace abic::average
