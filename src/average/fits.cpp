#include "abic/average/fits.h"

#include <cmath>

#include "abic/core/weights.h"

namespace abic::average {

double FitTable::score(Index row, Criterion which) const {
  if (failure(row) != Failure::none) return INFINITY;
  return criterion(row, which) - 2 * std::log(probabilities[row]);
}

double FitTable::tempered_score(Index row, Criterion which) const {
  if (failure(row) != Failure::none) return INFINITY;
  return (criterion(row, which) - 2 * values(row, K)) / TEMPERING -
         2 * std::log(probabilities[row]);
}

Vector FitTable::weights(Criterion which) const {
  Vector scores(size());
  for (Index row = 0; row < size(); ++row) scores[row] = score(row, which);
  return model_weights(scores);
}

double penalty(Criterion criterion, Subset subset, double k, double cut, Index samples) {
  const double per_parameter = criterion == BPIC ? 3 : 2;
  double per_cut_point = per_parameter;
  if (subset == Subset::subspace) {
    per_cut_point = 1;
  } else if (criterion == PPIC) {
    const auto n = static_cast<double>(samples);
    per_cut_point = 1 + n * std::log1p(1 / n);
  }
  return per_parameter * k + per_cut_point * cut;
}

}  // namespace abic::average
