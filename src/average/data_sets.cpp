#include "abic/average/data_sets.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "abic/core/random.h"

namespace abic::average {
namespace {

Vector values_of_formula(const Closure& closure) {
  const Truth& truth = closure.truth;
  const Formula formula(truth.formula, {.variables = truth.points.variables,
                                        .constants = &closure.analysis.constants});
  Evaluator evaluator;
  evaluator.bind(formula, truth.points.coordinates);
  Vector values = evaluator.values({}).transpose();
  for (Index point = 0; point < values.size(); ++point) {
    if (std::isfinite(values[point])) continue;
    throw InputError::at(truth.formula.place, "the formula is not finite at {}",
                         truth.points.describe(point));
  }
  return values;
}

Matrix made_up_covariance(const Truth& truth, const Vector& values) {
  const Vector deviations = truth.noise * values;
  Matrix covariance(values.size(), values.size());
  for (Index i = 0; i < covariance.rows(); ++i) {
    for (Index j = 0; j < covariance.cols(); ++j) {
      const double correlation = std::pow(truth.correlation, std::abs(i - j));
      covariance(i, j) = deviations[i] * deviations[j] * correlation;
    }
    covariance(i, i) += truth.floor * truth.floor;
  }
  return covariance;
}

Matrix root_of(const Matrix& covariance) {
  return covariance.isDiagonal(0) ? Matrix(covariance.cwiseSqrt()) : square_root_of(covariance);
}

// Makes independent samples autoregressive within each replica, with their variance as it was.
void add_memory(Matrix& noise, double decay, const std::vector<Index>& replicas) {
  const double fresh = std::sqrt(1 - decay * decay);
  for (auto row : noise.rowwise()) {
    Index first = 0;
    for (const Index length : replicas) {
      for (Index i = first + 1; i < first + length; ++i) {
        row[i] = decay * row[i - 1] + fresh * row[i];
      }
      first += length;
    }
  }
}

}  // namespace

DataSets::DataSets(const Closure& closure) : closure_(closure) {
  const PointGroups in_use = points_in_use(closure.analysis, closure.truth.points);
  for (const TrueEnsemble& ensemble : closure.truth.ensembles) {
    in_use_.push_back(groups_within(in_use, ensemble.points));
  }
  if (const std::optional<FittedTruth>& fitted = closure.truth.fitted) {
    drawn_ = fitted->in_use;
    values_ = fitted->values;
    root_ = root_of(fitted->covariance);
  } else {
    values_ = values_of_formula(closure);
    drawn_.resize(values_.size());
    std::iota(drawn_.begin(), drawn_.end(), 0);
  }
}

Index DataSets::largest() const {
  return std::max<Index>(std::ranges::max(closure_.sizes), 1);
}

Index DataSets::draws() const {
  return largest() * values_.size();
}

Observations DataSets::truth() const {
  const Truth& truth = closure_.truth;
  const Index points = truth.points.size();
  const Matrix covariance =
      truth.fitted ? truth.fitted->covariance : made_up_covariance(truth, values_);
  Observations observations;
  observations.points = truth.points;
  observations.mean.setZero(points);
  observations.mean(drawn_) = values_;
  observations.covariance.setZero(points, points);
  observations.covariance(drawn_, drawn_) = covariance;
  // A full covariance of means needs more samples than points, as that of samples does.
  const bool is_full = (covariance.array() != 0).all();
  observations.ensembles.clear();
  for (Index which = 0; which < std::ssize(truth.ensembles); ++which) {
    const Chain chain = truth.chain_at(std::ranges::min(closure_.sizes), which);
    const Index samples = chain.samples() / chain.bin;
    const bool needs_rank = truth.ensembles[which].has_samples || (is_full && samples > 0);
    observations.ensembles.push_back({"", truth.ensembles[which].points, samples, needs_rank});
  }
  return observations;
}

Matrix DataSets::made_up_noise(std::int64_t data_set) const {
  const Truth& truth = closure_.truth;
  const Index points = values_.size(), samples = largest();
  const Index per_sample = truth.floor > 0 ? 2 * points : points;
  const Vector normals = RandomStream{closure_.seed}.normals(data_set, samples * per_sample);
  const auto numbers = Matrix::Map(normals.data(), samples, per_sample).transpose().array();
  // z is autoregressive along the points, with a variance that stays at one.
  const double fresh = std::sqrt(1 - truth.correlation * truth.correlation);
  Matrix noise(points, samples);
  Eigen::Array<double, 1, Eigen::Dynamic> z = numbers.row(0);
  for (Index point = 0; point < points; ++point) {
    throw_if_stopped();
    if (point > 0) z = truth.correlation * z + fresh * numbers.row(point);
    noise.row(point) = (values_[point] * truth.noise) * z;
    if (truth.floor > 0) noise.row(point).array() += truth.floor * numbers.row(points + point);
  }
  return noise;
}

void DataSets::draw(std::int64_t data_set) {
  if (const Vector& inputs = closure_.truth.inputs; inputs.size() > 0) {
    inputs_ =
        inputs + RandomStream{closure_.seed, Purpose::synthetic}.normals(data_set, inputs.size());
  }
  if (!closure_.truth.fitted) {
    slow_noise_ = made_up_noise(data_set);
    return;
  }
  const auto noise = [&](Purpose purpose) {
    const Vector normals = RandomStream{closure_.seed, purpose}.normals(data_set, draws());
    Matrix batch = Matrix::Zero(values_.size(), batch_width(largest()));
    batch.leftCols(largest()) = Matrix::Map(normals.data(), largest(), values_.size()).transpose();
    return transform_batch(root_, batch);
  };
  slow_noise_ = noise(Purpose::samples);
  const auto has_fast_noise = [](const TrueEnsemble& one) { return one.autocorrelation.share < 1; };
  if (std::ranges::any_of(closure_.truth.ensembles, has_fast_noise))
    fast_noise_ = noise(Purpose::chain);
}

Matrix DataSets::samples(const Chain& chain, Index ensemble) const {
  const TrueEnsemble& own = closure_.truth.ensembles[ensemble];
  const auto [decay, share] = own.autocorrelation;
  // The points of an ensemble are drawn side by side.
  const auto holds = [&](Index point) { return own.points.holds(point); };
  const Index first = std::ranges::find_if(drawn_, holds) - drawn_.begin();
  const Index count = std::ranges::count_if(drawn_, holds), size = chain.samples();
  Matrix values = slow_noise_.block(first, 0, count, size);
  if (decay != 0) add_memory(values, decay, chain.replicas);
  if (share < 1) {
    values =
        std::sqrt(share) * values + std::sqrt(1 - share) * fast_noise_.block(first, 0, count, size);
  }
  values.colwise() += values_.segment(first, count);
  const Index points = std::min(own.points.end, closure_.truth.points.size()) - own.points.first;
  if (count == points && std::ranges::is_sorted(drawn_)) return values;
  Matrix all = Matrix::Zero(points, size);
  for (Index i = 0; i < count; ++i) all.row(drawn_[first + i] - own.points.first) = values.row(i);
  return all;
}

void DataSets::observe(Index size, Observations& observations) const {
  const Truth& truth = closure_.truth;
  observations.inputs = inputs_;
  if (size == 0) {
    observations.mean = samples({{1}});
    observations.covariance(drawn_, drawn_) = truth.fitted->covariance;
    return;
  }
  for (Index which = 0; which < std::ssize(truth.ensembles); ++which) {
    const Chain chain = truth.chain_at(size, which);
    if (truth.ensembles[which].has_samples) {
      observe_chain(samples(chain, which), chain, in_use_[which], which, observations);
    } else {
      observations.set_samples(samples(chain, which), which);
      observations.forget_samples(which, chain.samples());
    }
  }
  if (closure_.has_samples()) return;
  // Points that the job gives as uncorrelated are known to be so.
  const Matrix& stated = truth.fitted->covariance;
  const Matrix estimated = observations.covariance(drawn_, drawn_);
  observations.covariance(drawn_, drawn_) = (stated.array() == 0).select(stated, estimated);
}

}  // namespace abic::average
