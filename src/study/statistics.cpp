#include "abic/study/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/moments.h"
#include "study/tally_kernels.h"

namespace abic::study {
namespace {

const Estimate MISSING = {std::nan(""), std::nan("")};

// `products` are as add_products() leaves them: for all pairs of rows, since the best row is known
// only at the end.
Moments moments_of(const MatrixView& products, Index row, double samples) {
  return {samples, products(products.cols(), row), products(row, row)};
}

// The standard error of the mean difference between two rows, sample by sample.
double difference_error(const MatrixView& products, Index row, Index other, double samples) {
  const Moments first = moments_of(products, row, samples);
  const Moments second = moments_of(products, other, samples);
  const double cross = products(std::max(row, other), std::min(row, other));
  return Moments{samples, first.sum - second.sum,
                 first.sum_of_squares + second.sum_of_squares - 2 * cross}
      .standard_error();
}

double power_of_two_above(double value) {
  return std::exp2(std::ceil(std::log2(value)));
}

}  // namespace

Statistics::Statistics(const std::vector<covariance::Model>& models,
                       const std::vector<covariance::RowSpec>& specs,
                       const covariance::FixedAdjustment& ideal)
    : abic_origin_(ideal.constant() + static_cast<double>(ideal.experiments())) {
  for (const covariance::RowSpec& spec : specs) {
    Row& row = rows_.emplace_back();
    row.spec = spec;
    if (spec.kind == covariance::RowSpec::Kind::model) {
      row.q = models[spec.members.front()].q();
      row.theta_sums = reserve(1, row.q);
      row.theta_histograms = reserve(row.q, HistogramAxis::SLOTS);
    }
    if (spec.kind == covariance::RowSpec::Kind::select) {
      row.selections = reserve(1, std::ssize(spec.members));
    }
  }
  const Index rows = std::ssize(rows_);
  abic_products_ = reserve(rows + 1, rows);
  failed_ = reserve(1, rows);
  for (const double variance : ideal.variance()) {
    targets_.push_back({variance,
                        variance > 0 ? std::sqrt(variance) : 1,
                        reserve(1, rows),
                        reserve(1, rows),
                        reserve(rows, HistogramAxis::SLOTS),
                        reserve(rows + 1, rows),
                        reserve(rows + 1, rows),
                        {}});
  }
  if (tally_size_ > limits::TALLY_ENTRIES) {
    throw InputError(
        "{} rows and {} targets need {} sums, above the limit of {}; split the models or the "
        "targets over several studies",
        rows, targets_.size(), tally_size_, limits::TALLY_ENTRIES);
  }
}

Statistics::Slice Statistics::reserve(Index rows, Index columns) {
  const Slice slice{static_cast<Index>(tally_size_), rows, columns};
  tally_size_ += rows * columns;
  return slice;
}

Index Statistics::row_of_model(Index model) const {
  const auto found = std::ranges::find_if(rows_, [&](const Row& row) {
    return row.spec.kind == covariance::RowSpec::Kind::model && row.spec.members.front() == model;
  });
  return found - rows_.begin();
}

void Statistics::choose_ranges(const FittedBlock& pilot) {
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const covariance::Fits& fits = pilot.rows.fits[row];
    for (Index target = 0; target < std::ssize(targets_); ++target) {
      const double error =
          (fits.shift.row(target) - pilot.draws.true_shift.row(target)).head(pilot.samples).norm() /
          std::sqrt(pilot.samples) / targets_[target].scale;
      // Six times the errors' root mean square, rounded up unless it is within 1.4 of the ideal.
      const double reach = 6 * power_of_two_above(std::max(1.0, error / 1.4));
      targets_[target].axes.push_back({-reach, reach});
    }
    for (Index k = 0; k < fits.theta.rows(); ++k) {
      Vector theta = fits.theta.row(k).head(pilot.samples);
      std::ranges::sort(theta);
      // The axis reaches the 98th percentile.
      double high = theta[pilot.samples * 49 / 50];
      if (high == 0) high = theta.maxCoeff();
      rows_[row].theta_axes.push_back({0, high > 0 ? power_of_two_above(high) : 1});
    }
  }
}

std::vector<double> Statistics::ranges() const {
  std::vector<double> ends;
  const auto add = [&](const HistogramAxis& axis) {
    ends.insert(ends.end(), {axis.low, axis.high});
  };
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    for (const Target& target : targets_) add(target.axes[row]);
  }
  for (const Row& row : rows_) std::ranges::for_each(row.theta_axes, add);
  return ends;
}

void Statistics::set_ranges(std::span<const double> ends) {
  if (ends.size() != ranges().size()) throw InputError("its histograms are damaged");
  const auto take = [&](HistogramAxis& axis) {
    axis = {ends[0], ends[1]};
    ends = ends.subspan(2);
  };
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    for (Target& target : targets_) take(target.axes[row]);
  }
  for (Row& row : rows_) std::ranges::for_each(row.theta_axes, take);
}

void Statistics::add(const FittedBlock& block, std::span<double> tally) const {
  Matrix abic = Matrix::Zero(std::ssize(rows_), block.ideal_shift.cols());
  for (Index row = 0; row < abic.rows(); ++row) {
    const covariance::Fits& fits = block.rows.fits[row];
    if (rows_[row].spec.has_abic()) {
      abic.row(row).head(block.samples) = fits.abic.leftCols(block.samples).array() - abic_origin_;
    }
    failed_.in(tally)(0, row) += static_cast<double>(fits.failed.size());
    for (Index k = 0; k < fits.theta.rows(); ++k) {
      rows_[row].theta_sums.in(tally)(0, k) += fits.theta.row(k).head(block.samples).sum();
      rows_[row].theta_axes[k].count(fits.theta, k, block.samples,
                                     &rows_[row].theta_histograms.in(tally)(k, 0));
    }
  }
  add_products(abic, abic_products_.in(tally));
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row].spec.kind != covariance::RowSpec::Kind::select) continue;
    Eigen::Map<Matrix> counts = rows_[row].selections.in(tally);
    for (const double member : block.rows.selected[row].row(0).head(block.samples)) {
      ++counts(0, static_cast<Index>(member));
    }
  }
  for (Index target = 0; target < std::ssize(targets_); ++target) add_target(block, target, tally);
}

void Statistics::add_target(const FittedBlock& block, Index target, std::span<double> tally) const {
  const Target& slices = targets_[target];
  const Index width = block.ideal_shift.cols();
  Matrix errors(1, width), squares(rows_.size(), width), misses(rows_.size(), width);
  for (Index row = 0; row < squares.rows(); ++row) {
    ErrorKernel kernel{.shift = &block.rows.fits[row].shift(target, 0),
                       .variance = &block.rows.fits[row].variance(target, 0),
                       .true_shift = &block.draws.true_shift(target, 0),
                       .ideal_shift = &block.ideal_shift(target, 0),
                       .samples = block.samples,
                       .scale = slices.scale,
                       .errors = errors.data(),
                       .squares = &squares(row, 0),
                       .misses = &misses(row, 0)};
    measure_errors(kernel);
    slices.error_sums.in(tally)(0, row) += kernel.error_sum;
    slices.covered.in(tally)(0, row) += kernel.covered;
    slices.axes[row].count(errors, 0, block.samples, &slices.histograms.in(tally)(row, 0));
  }
  add_products(squares, slices.error_products.in(tally));
  add_products(misses, slices.miss_products.in(tally));
}

TallyResults Statistics::results(const runner::Tally& tally, std::int64_t sample_count) const {
  const auto samples = static_cast<double>(sample_count);
  TallyResults results;
  for (Index row = 0; row < std::ssize(rows_); ++row) {
    RowResults& result = results.rows.emplace_back();
    result.name = rows_[row].spec.name;
    result.q = rows_[row].q;
    const Moments abic = moments_of(abic_products_.of(tally), row, samples);
    result.abic = {abic_origin_ + abic.mean(), abic.standard_error()};
    if (!rows_[row].spec.has_abic()) result.abic = MISSING;
    result.mean_theta = rows_[row].theta_sums.of(tally).reshaped() / samples;
    result.failed = static_cast<std::int64_t>(failed_.of(tally)(0, row));
    result.mean_error = result.coverage95 = Vector::Zero(std::ssize(targets_));
    for (Index target = 0; target < std::ssize(targets_); ++target) {
      const Target& slices = targets_[target];
      const double unit = slices.scale * slices.scale;
      const Moments squares = moments_of(slices.error_products.of(tally), row, samples);
      const Moments misses = moments_of(slices.miss_products.of(tally), row, samples);
      const Moments errors{samples, slices.error_sums.of(tally)(0, row), squares.sum};
      result.mean_error[target] = slices.scale * errors.mean();
      result.u.push_back({unit * errors.variance(), unit * squares.standard_error()});
      result.u_conditional.push_back(
          {slices.reference_variance + unit * misses.mean(), unit * misses.standard_error()});
      result.coverage95[target] = slices.covered.of(tally)(0, row) / samples;
    }
  }
  std::vector<Index> all(rows_.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Excess> above_best = excesses(tally, samples, results.rows, all);
  for (const Index row : all) results.rows[row].above_best = std::move(above_best[row]);

  for (const Row& row : rows_) {
    if (row.spec.kind != covariance::RowSpec::Kind::select) continue;
    EnsembleResults& ensemble = results.ensembles.emplace_back();
    ensemble.name = row.spec.ensemble;
    std::vector<Index> members;
    for (const Index model : row.spec.members) members.push_back(row_of_model(model));
    for (const Index member : members) ensemble.members.push_back(rows_[member].spec.name);
    for (const double count : row.selections.of(tally).reshaped()) {
      ensemble.selected.push_back(static_cast<std::int64_t>(count));
    }
    ensemble.above_best = excesses(tally, samples, results.rows, members);
  }
  return results;
}

std::vector<Excess> Statistics::excesses(const runner::Tally& tally, double samples,
                                         const std::vector<RowResults>& rows,
                                         const std::vector<Index>& among) const {
  std::vector<Excess> excesses(among.size());
  const auto compare = [&](const Slice& products, double unit, auto value, auto store) {
    const Index best = *std::ranges::min_element(
        among, {}, [&](Index row) { return std::pair(std::isnan(value(row)), value(row)); });
    for (std::size_t i = 0; i < among.size(); ++i) {
      const Estimate excess = {
          value(among[i]) - value(best),
          unit * difference_error(products.of(tally), among[i], best, samples)};
      store(excesses[i], std::isnan(excess.value) ? MISSING : excess);
    }
  };
  compare(
      abic_products_, 1, [&](Index row) { return rows[row].abic.value; },
      [](Excess& excess, Estimate found) { excess.abic = found; });
  for (std::size_t target = 0; target < targets_.size(); ++target) {
    const double unit = std::pow(targets_[target].scale, 2);
    compare(
        targets_[target].error_products, unit, [&](Index row) { return rows[row].u[target].value; },
        [](Excess& excess, Estimate found) { excess.u.push_back(found); });
    compare(
        targets_[target].miss_products, unit,
        [&](Index row) { return rows[row].u_conditional[target].value; },
        [](Excess& excess, Estimate found) { excess.u_conditional.push_back(found); });
  }
  return excesses;
}

StudyHistograms Statistics::histograms(const runner::Tally& tally) const {
  StudyHistograms found;
  for (Index row = 0; row < std::ssize(rows_); ++row) {
    std::vector<Histogram>& errors = found.errors.emplace_back();
    for (const Target& target : targets_) {
      const HistogramAxis& axis = target.axes[row];
      errors.push_back({{axis.low * target.scale, axis.high * target.scale},
                        target.histograms.of(tally).row(row)});
    }
    std::vector<Histogram>& thetas = found.thetas.emplace_back();
    for (Index k = 0; k < std::ssize(rows_[row].theta_axes); ++k) {
      thetas.push_back({rows_[row].theta_axes[k], rows_[row].theta_histograms.of(tally).row(k)});
    }
  }
  return found;
}

}  // namespace abic::study
