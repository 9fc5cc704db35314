#include "abic/average/window.h"

#include <algorithm>
#include <span>
#include <utility>

#include "abic/core/error.h"

namespace abic::average {
namespace {

// If the other points leave less than this share of a point's variance unexplained, rounding has a
// say in the inverse.
constexpr double LEAST_OWN_VARIANCE = 1e-13;

void apply_svd_cut(Matrix& correlation, double svd_cut, WindowPart& part) {
  if (part.positions.empty()) return;
  const Spectrum spectrum = spectrum_of(correlation(part.positions, part.positions));
  const double least = svd_cut * spectrum.values[0];
  part.raised_modes = (spectrum.values.array() < least).count();
  if (part.raised_modes == 0) return;
  correlation(part.positions, part.positions) =
      spectrum.with_values(spectrum.values.cwiseMax(least));
}

std::optional<Matrix> whitener_of(Matrix correlation) {
  const std::optional<Cholesky> factor = Cholesky::of(std::move(correlation));
  if (!factor) return std::nullopt;
  return factor->whitener();
}

// Let L be the factor of a leading block, [B D] the rows below it, and F = B L⁻ᵀ. Then the
// whitener's rows below L⁻¹ are [-F L⁻¹ I], whitened by D - F F'.
std::optional<Matrix> whitener_below(const Cholesky& leading, const Matrix& rows) {
  const Index count = rows.rows();
  const Matrix f = leading.whiten(rows.leftCols(rows.cols() - count).transpose()).transpose();
  const std::optional<Cholesky> own = Cholesky::of(rows.rightCols(count) - f * f.transpose());
  if (!own) return std::nullopt;
  Matrix unexplained(count, rows.cols());
  unexplained << -leading.unwhitened_rows(f), Matrix::Identity(count, count);
  return own->whiten(unexplained);
}

// `squares` has those of each column of a correlation's whitener.
bool is_resolved(const MatrixView& squares) {
  return (squares.array() < 1 / LEAST_OWN_VARIANCE).all();
}

// Names the first point that those before it leave no variance of its own.
[[noreturn]] void refuse_singular(const Points& all, const std::vector<Index>& points,
                                  const Matrix& correlation, double svd_cut) {
  Index sound = 1, singular = correlation.rows();
  while (singular - sound > 1) {
    const Index middle = (sound + singular) / 2;
    const std::optional<Matrix> whitener = whitener_of(correlation.topLeftCorner(middle, middle));
    (whitener && is_resolved(column_squares(*whitener)) ? sound : singular) = middle;
  }
  throw InputError(
      "the covariance is singular or indefinite, because the point at {} repeats others or "
      "follows from them; leave it out or set {}svd_cut",
      all.describe(points[singular - 1]), svd_cut > 0 ? "a larger " : "");
}

// The rows of the points' correlation, from the `first` on.
Matrix correlation_rows(const Observations& observations, const std::vector<Index>& points,
                        const Vector& inverse_sds, Index first = 0) {
  const std::span<const Index> later = std::span(points).subspan(first);
  return inverse_sds.tail(std::ssize(later)).asDiagonal() * observations.covariance(later, points) *
         inverse_sds.asDiagonal();
}

}  // namespace

WindowPart::Positions WindowPart::among(Index points) const {
  return {positions.data(), std::ranges::lower_bound(positions, points) - positions.begin()};
}

Window::Window(const Observations& observations, std::vector<Index> points, double svd_cut,
               bool is_correlated) {
  observations.require_values(points);
  take_points(observations, std::move(points));
  take_samples(observations, is_correlated && svd_cut == 0);
  const auto correlation = [&] {
    Matrix matrix = correlation_rows(observations, points_, inverse_sds_);
    if (!is_correlated) {
      left_out_correlation_ = std::exchange(matrix, Matrix::Identity(mean_.size(), mean_.size()));
    }
    for (WindowPart& part : parts_) {
      if (svd_cut > 0) apply_svd_cut(matrix, svd_cut, part);
    }
    return matrix;
  };
  if (take_whitener(whitener_of(correlation()))) return;
  refuse_singular(observations.points, points_, correlation(), svd_cut);
}

Window::Window(const Observations& observations, std::shared_ptr<const Window> core,
               const std::vector<Index>& others)
    : core_(std::move(core)), shared_(core_->mean_.size()) {
  std::vector<Index> points = core_->points_;
  points.insert(points.end(), others.begin(), others.end());
  observations.require_values(points);
  take_points(observations, std::move(points));
  take_samples(observations, true);
  const Matrix rows = correlation_rows(observations, points_, inverse_sds_, shared_);
  if (core_->factor_ && take_whitener(whitener_below(*core_->factor_, rows))) return;
  refuse_singular(observations.points, points_,
                  correlation_rows(observations, points_, inverse_sds_), 0);
}

std::shared_ptr<const Window> Window::core_of(const Observations& observations,
                                              std::vector<Index> points) {
  Window core;
  core.take_points(observations, std::move(points));
  core.factor_ = Cholesky::of(correlation_rows(observations, core.points_, core.inverse_sds_));
  if (!core.factor_ || !core.take_whitener(core.factor_->whitener())) return nullptr;
  core.take_samples(observations, false);
  return std::make_shared<const Window>(std::move(core));
}

void Window::take_points(const Observations& observations, std::vector<Index> points) {
  points_ = std::move(points);
  coordinates_ = observations.points.coordinates(Eigen::indexing::all, points_);
  mean_ = observations.mean(points_);
  inverse_sds_ = Vector(observations.covariance.diagonal()(points_)).array().rsqrt();
}

void Window::take_samples(const Observations& observations, bool needs_full_rank) {
  samples_ = observations.samples;
  for (const Ensemble& ensemble : observations.ensembles) {
    WindowPart& part = parts_.emplace_back(WindowPart{ensemble.samples});
    std::vector<Index> own;
    for (Index i = 0; i < std::ssize(points_); ++i) {
      if (!ensemble.points.holds(points_[i])) continue;
      part.positions.push_back(i);
      if (i >= shared_) own.push_back(points_[i]);
    }
    if (needs_full_rank && ensemble.has_samples && part.samples <= std::ssize(part.positions)) {
      throw InputError(
          "{} samples{} are too few for the covariance of {} points, which is singular; keep fewer "
          "points or set svd_cut, or correlated = false",
          part.samples, ensemble.name.empty() ? "" : fmt::format(" of \"{}\"", ensemble.name),
          part.positions.size());
    }
    if (samples_ == 0) continue;
    part.deviations = Panels(observations.deviations(own, Eigen::seqN(0, part.samples)),
                             part.among(shared_).size());
  }
  for (const Index point : points_) {
    const double variance = observations.covariance(point, point);
    if (std::isnormal(variance)) continue;
    throw InputError("the covariance is singular, because the variance at {} is {}; leave it out",
                     observations.points.describe(point), variance);
  }
}

bool Window::take_whitener(std::optional<Matrix> rows) {
  if (!rows) return false;
  squared_weights_ = running_squares(*rows, core_ ? core_->squared_weights_ : Matrix());
  if (!is_resolved(squared_weights_.bottomRows(1))) return false;
  rows->array().rowwise() *= inverse_sds_.transpose().array();
  log_determinants_.resize(1 + rows->rows());
  log_determinants_[0] = core_ ? core_->log_determinant(shared_) : 0;
  for (Index i = 0; i < rows->rows(); ++i) {
    log_determinants_[i + 1] = log_determinants_[i] - 2 * std::log((*rows)(i, shared_ + i));
  }
  whitener_ = Panels(*rows, shared_);
  transposed_whitener_ = Panels(rows->transpose(), 0, shared_);
  return true;
}

Matrix Window::running_squares(const MatrixView& rows, const MatrixView& of_core) const {
  if (factor_) return column_squares(rows).transpose();
  Matrix sums(1 + rows.rows(), rows.cols());
  sums.row(0).setZero();
  sums.topLeftCorner(of_core.rows(), of_core.cols()) = of_core;
  for (Index i = 0; i < rows.rows(); ++i) sums.row(i + 1) = sums.row(i) + rows.row(i).cwiseAbs2();
  return sums;
}

Index Window::raised_modes() const {
  Index count = 0;
  for (const WindowPart& part : parts_) count += part.raised_modes;
  return count;
}

Index Window::storage() const {
  Index count = whitener_.storage() + transposed_whitener_.storage() + squared_weights_.size() +
                left_out_correlation_.size() + (factor_ ? factor_->lower().size() : 0);
  for (const WindowPart& part : parts_) count += (factor_ ? 1 : 2) * part.deviations.storage();
  return count;
}

void Window::whiten(const MatrixView& rows, Matrix& result) const {
  transposed_whitener_.multiply(rows, rows.cols(), result);
  if (core_) core_->transposed_whitener_.add_product(rows, result);
}

void Window::unwhiten(const MatrixView& rows, Matrix& result) const {
  whitener_.multiply(rows, rows.cols(), result);
  if (core_) core_->whitener_.add_product(rows, result);
}

Vector Window::point_weights(Index points) const {
  const Vector weights = squared_weights_.row(points - shared_).head(points).cwiseSqrt();
  return weights.cwiseProduct(inverse_sds_.head(points));
}

void Window::project_samples(const MatrixView& rows, const WindowPart& part, Matrix& result) const {
  const auto project = [&](const MatrixView& own) {
    part.deviations.multiply(own, part.samples, result);
    if (core_) part_in_core(part).deviations.add_product(own, result);
  };
  if (parts_.size() == 1) return project(rows);
  project(rows(Eigen::indexing::all, part.among(rows.cols())));
}

MatrixView Window::squared_distances(Index points, const WindowPart& part) const {
  const Index in_core = part.among(shared_).size();
  if (part.squared_distances.size() == 0) {
    Matrix rows = whitener_.dense(), whitened, of_core;
    if (parts_.size() > 1) {
      const Eigen::ArrayX<Index> all = part.among(mean_.size());
      const Eigen::ArrayX<Index> own = all.tail(all.size() - in_core) - shared_;
      rows = rows(own, Eigen::indexing::all).eval();
    }
    project_samples(rows, part, whitened);
    if (core_) of_core = core_->squared_distances(shared_, part_in_core(part));
    part.squared_distances = running_squares(whitened, of_core);
  }
  return part.squared_distances.middleRows(factor_ ? 0 : part.among(points).size() - in_core, 1);
}

}  // namespace abic::average
