#include "abic/covariance/ensemble.h"

#include <set>

namespace abic {
namespace {

// Lower weights change nothing, and their products would be slow subnormal numbers.
constexpr double LOWEST_LOG_WEIGHT = -200;

Fits select(const std::vector<const Fits*>& members, std::vector<int>& selected) {
  const Index width = members.front()->abic.cols(), targets = members.front()->shift.rows();
  Fits chosen{
      Matrix(0, width), members.front()->abic, Matrix(targets, width), Matrix(targets, width), {}};
  selected.assign(width, 0);
  std::set<Index> failed;
  for (int member = 0; member < std::ssize(members); ++member) {
    const double* abic = members[member]->abic.data();
    double* lowest = chosen.abic.data();
    for (Index sample = 0; sample < width; ++sample) {
      selected[sample] = std::max(selected[sample], member * (abic[sample] < lowest[sample]));
    }
    chosen.abic = chosen.abic.cwiseMin(members[member]->abic);
    failed.insert(members[member]->failed.begin(), members[member]->failed.end());
  }
  for (Index target = 0; target < targets; ++target) {
    for (Index sample = 0; sample < width; ++sample) {
      chosen.shift(target, sample) = members[selected[sample]]->shift(target, sample);
      chosen.variance(target, sample) = members[selected[sample]]->variance(target, sample);
    }
  }
  chosen.failed.assign(failed.begin(), failed.end());
  return chosen;
}

Fits average(const std::vector<const Fits*>& members, const Fits& selected) {
  Matrix weights(members.size(), selected.abic.cols());
  Matrix sum = Matrix::Zero(1, weights.cols());
  for (Index member = 0; member < weights.rows(); ++member) {
    weights.row(member) =
        (0.5 * (selected.abic - members[member]->abic)).array().max(LOWEST_LOG_WEIGHT).exp();
    sum += weights.row(member);
  }
  sum = sum.cwiseInverse();
  for (auto row : weights.rowwise()) row.array() *= sum.array();

  Fits mean = selected;
  for (Index target = 0; target < mean.shift.rows(); ++target) {
    auto shift = mean.shift.row(target).setZero().array();
    auto variance = mean.variance.row(target).setZero().array();
    for (Index member = 0; member < weights.rows(); ++member) {
      shift += weights.row(member).array() * members[member]->shift.row(target).array();
    }
    for (Index member = 0; member < weights.rows(); ++member) {
      const auto spread = (members[member]->shift.row(target).array() - shift).square();
      variance +=
          weights.row(member).array() * (members[member]->variance.row(target).array() + spread);
    }
  }
  return mean;
}

}  // namespace

EnsembleFits combine(const Ensemble& ensemble, const std::vector<Fits>& fits) {
  std::vector<const Fits*> members;
  for (const Index member : ensemble.members) members.push_back(&fits[member]);
  EnsembleFits combined;
  combined.select = select(members, combined.selected);
  combined.average = average(members, combined.select);
  return combined;
}

}  // namespace abic
