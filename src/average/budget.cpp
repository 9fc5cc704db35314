#include "abic/average/budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "abic/average/blocks.h"
#include "abic/average/choice_split.h"
#include "abic/core/limits.h"

namespace abic::average {
namespace {

// In a job of more candidates, about so many are visited, and the light ones stand for each other.
constexpr Index MOST_VISITS = 1000;
// In a smaller job, a candidate with less than this share of the fits' variance is passed over.
constexpr double LEAST_SHARE = 1e-9;

// A record has two rows for each observable, with a column for each point and each parameter.
// The first has their parts of its variance. The second has its derivatives in the points, and in
// the means of the priors, in units of their widths.
void describe_sensitivity(const Minimum& minimum, Index points, Eigen::Ref<Matrix> record) {
  const auto kept = Eigen::VectorX<Index>::Map(minimum.window.points().data(), minimum.points);
  const Matrix& basis = minimum.fit.factor().basis();
  const Index parameters = basis.rows();
  record.setZero();
  Matrix gradient;
  for (Index i = 0; i < std::ssize(minimum.model.observables); ++i) {
    // What the observable moves by for each whitened residual.
    const Matrix moves = minimum.observable(i).steps.transpose().lazyProduct(basis);
    const Matrix by_points = moves.leftCols(minimum.points);
    Matrix correlated = by_points;
    if (!minimum.window.is_correlated()) {
      correlated = by_points.lazyProduct(minimum.window.left_out_correlation(minimum.points));
    }
    minimum.window.unwhiten(by_points, gradient);
    record(2 * i, kept) = by_points.cwiseProduct(correlated);
    record(2 * i + 1, kept) = gradient.leftCols(minimum.points);
    record.row(2 * i).segment(points, parameters) = moves.rightCols(parameters).cwiseAbs2();
    record.row(2 * i + 1).segment(points, parameters) = moves.rightCols(parameters);
  }
}

// Variances by source, in the order in which the sources first come.
class Lines {
 public:
  explicit Lines(Index observables) : observables_(observables) {}

  Index position_of(const Source& source) {
    const auto [found, is_new] = positions_.try_emplace(source, std::ssize(lines_));
    if (is_new) lines_.push_back({source, Vector::Zero(observables_)});
    return found->second;
  }
  Vector& operator[](Index position) { return lines_[position].sds; }
  Vector& operator[](const Source& source) { return (*this)[position_of(source)]; }
  bool is_full() const { return std::ssize(lines_) * observables_ >= limits::BUDGET_NUMBERS; }

  // Scales the lines so far until they have these sums.
  void scale_to(const Vector& totals) {
    Vector sums = Vector::Zero(observables_);
    for (const BudgetLine& line : lines_) sums += line.sds;
    const Vector factors = (sums.array() > 0).select(totals.cwiseQuotient(sums), 0);
    for (BudgetLine& line : lines_) line.sds.array() *= factors.array();
  }

  // As standard deviations, without the lines that are zero.
  std::vector<BudgetLine> finish() && {
    std::erase_if(lines_, [](const BudgetLine& line) { return line.sds.isZero(0); });
    for (BudgetLine& line : lines_) line.sds = line.sds.cwiseMax(0).cwiseSqrt();
    return std::move(lines_);
  }

 private:
  Index observables_;
  std::map<Source, Index> positions_;
  std::vector<BudgetLine> lines_;
};

// The root's part of the work.
class BudgetSums {
 public:
  BudgetSums(const Averager& averager, const FitTable& fits, const ErrorSums& sums)
      : averager_(averager),
        data_(averager.observations()),
        inputs_(averager.analysis().inputs),
        fits_(fits),
        sums_(sums),
        observables_(std::ssize(averager.analysis().observables)),
        lines_(observables_),
        fit_variances_(Vector::Zero(observables_)),
        gradient_(Matrix::Zero(observables_, data_.points.size())) {
    for (Index row = 0; row < fits.size(); ++row) fit_variances_ += fit_variances_of(row);
    place_points_and_inputs();
  }

  // Systematic sampling: a candidate is visited whenever the running sum of the shares passes a
  // step, and then counts for so many steps. With tiny steps that is every candidate, as itself.
  std::vector<Index> choose_visits() {
    const double step = fits_.size() > MOST_VISITS ? 1.0 / MOST_VISITS : LEAST_SHARE;
    const auto has_variance = fit_variances_.array() > 0;
    const Vector scales = has_variance.select(fit_variances_.cwiseInverse(), 0) /
                          static_cast<double>(std::max<Index>(1, has_variance.count()));
    std::vector<Index> rows;
    double sum = step / 2;
    for (Index row = 0; row < fits_.size(); ++row) {
      const double share = fit_variances_of(row).dot(scales);
      sum += share;
      const double passed = step * std::floor(sum / step);
      if (!(passed > 0 && share > 0)) continue;
      sum -= passed;
      rows.push_back(row);
      multiples_[row] = passed / share;
    }
    return rows;
  }

  void add_visit(Index row, const MatrixView& record) {
    const Vector scales = scales_of(row);
    const Vector linear = multiples_.at(row) * sums_.tempered_weights()[row] * scales;
    const Vector quadratic = linear.cwiseProduct(scales);
    const auto variances = [&](Index column) -> Vector {
      return quadratic.cwiseProduct(record(Eigen::seqN(0, observables_, 2), column));
    };
    const auto moves = [&](Index column) -> Vector {
      return linear.cwiseProduct(record(Eigen::seqN(1, observables_, 2), column));
    };
    const auto add_influence = [&](const std::string& name, double mean, double sd, Index column) {
      Vector& influence = of_inputs_[fmt::format("{} = {} ± {}", name, mean, sd)];
      influence = influence.size() == 0 ? moves(column) : Vector(influence + moves(column));
    };

    const Index points = data_.points.size();
    for (Index point = 0; point < points; ++point) {
      lines_[line_of_[point]] += variances(point);
      gradient_.col(point) += moves(point);
    }
    const Candidate& candidate = averager_.candidate(row);
    const FitModel& model = averager_.analysis().models[candidate.model];
    const std::vector<const GaussianPrior*> priors = model.priors_of(candidate.variant);
    const Index own = std::ssize(priors) - inputs_.size();
    for (Index a = 0; a < own; ++a) {
      const GaussianPrior& prior = *priors[a];
      if (prior.kind == PriorKind::flat) continue;
      const Source source = source_of(model, prior.parameter);
      lines_[source] += variances(points + a);
      if (source.group != RESULT_GROUP) continue;
      add_influence(prior.parameter, prior.mean, prior.width, points + a);
    }
    for (Index i = 0; i < inputs_.size(); ++i) {
      const Input& input = inputs_.all[i];
      lines_[line_of_[points + i]] += variances(points + own + i);
      add_influence(input.name, input.mean, input.sd, points + own + i);
    }
  }

  Budget finish() && {
    lines_.scale_to(fit_variances_);
    add_choices();
    lines_[{"bias", "skewed samples"}] = sums_.biases().cwiseAbs2();
    Budget budget = {std::move(lines_).finish(), {}, influences()};
    Lines groups(observables_);
    for (const auto& [source, sds] : budget.sources) groups[{source.group, ""}] += sds.cwiseAbs2();
    std::ranges::stable_sort(budget.sources, {}, [&](const BudgetLine& line) {
      return groups.position_of({line.source.group, ""});
    });
    budget.groups = std::move(groups).finish();
    return budget;
  }

 private:
  // What a candidate's standard deviations are multiplied by in the errors: u f.
  Vector scales_of(Index row) const {
    Vector scales(observables_);
    for (Index i = 0; i < observables_; ++i)
      scales[i] = sums_.factor(row, i) * sums_.scale(row, fits_.estimates(row), i);
    return scales;
  }

  // A candidate's part of the squared errors, through its own standard deviations.
  Vector fit_variances_of(Index row) const {
    Vector variances = Vector::Zero(observables_);
    const double weight = sums_.tempered_weights()[row];
    if (weight == 0) return variances;
    const Vector scales = scales_of(row);
    for (Index i = 0; i < observables_; ++i) {
      variances[i] = weight * std::pow(scales[i] * fits_.sd(row, i), 2);
    }
    return variances;
  }

  Source source_of_point(Index point) const {
    if (!inputs_.point_sources.empty()) return inputs_.point_sources[point];
    const std::string& ensemble = data_.ensemble_of(point).name;
    // A lone series is called after its file, on which no result should depend.
    if (ensemble.empty() && data_.points.series.size() == 1) return {"data", "data"};
    return {"data",
            ensemble.empty() ? data_.points.series[data_.points.series_of(point)] : ensemble};
  }

  Source source_of(const FitModel& model, const std::string& parameter) const {
    for (const PriorBlock& block : model.prior_blocks) {
      if (std::ranges::count(block.parameters, parameter) > 0) return block.source;
    }
    return {"prior", lines_.is_full() ? "others" : parameter};
  }

  // Points and inputs that are correlated share a line.
  void place_points_and_inputs() {
    const Index points = data_.points.size();
    const Matrix with_points = inputs_.covariance_with_points(points);
    const auto are_linked = [&](Index one, Index other) {
      const Index low = std::min(one, other), high = std::max(one, other);
      // The covariance of a gap is NaN.
      if (high < points) return std::abs(data_.covariance(one, other)) > 0;
      if (low < points) return with_points(high - points, low) != 0;
      return inputs_.factor(high - points, low - points) != 0;
    };
    line_of_.resize(points + inputs_.size());
    for (const std::vector<Index>& block : linked_blocks(std::ssize(line_of_), are_linked)) {
      std::vector<Source> sources;
      sources.reserve(block.size());
      for (const Index i : block) {
        sources.push_back(i < points ? source_of_point(i) : inputs_.all[i - points].source);
      }
      const Index line = lines_.position_of(joined(sources));
      for (const Index i : block) line_of_[i] = line;
    }
  }

  void add_choices() {
    const ChoiceSplit split(averager_.analysis(), data_.points);
    Vector weights(fits_.size()), offsets(fits_.size());
    for (Index i = 0; i < observables_; ++i) {
      for (Index row = 0; row < fits_.size(); ++row) {
        const double weight = sums_.tempered_weights()[row];
        weights[row] = weight * std::pow(sums_.scale(row, fits_.estimates(row), i), 2);
        offsets[row] = fits_.mean(row, i) - sums_.mean(i);
      }
      const Vector variances = split.variances(weights, offsets);
      for (Index j = 0; j < variances.size(); ++j) lines_[split.sources()[j]][i] = variances[j];
    }
  }

  std::vector<Influence> influences() const {
    std::vector<Influence> all;
    Index samples = 0;
    for (const Ensemble& ensemble : data_.ensembles) samples += influence_size(ensemble);
    if (observables_ * samples > limits::INFLUENCE_NUMBERS) return all;
    for (const Ensemble& ensemble : data_.ensembles) {
      const Index size = influence_size(ensemble);
      if (size == 0 || size > data_.deviations.cols()) continue;
      Matrix values = Matrix::Zero(observables_, size);
      for (Index point = 0; point < data_.points.size(); ++point) {
        if (!ensemble.points.holds(point) || gradient_.col(point).isZero(0)) continue;
        values.noalias() += gradient_.col(point) * data_.deviations.row(point).head(size);
      }
      const auto count = static_cast<double>(size);
      all.push_back({ensemble.name, values / std::sqrt(count * (count - 1))});
    }
    for (const auto& [source, values] : of_inputs_) all.push_back({source, values});
    return all;
  }

  const Averager& averager_;
  const Observations& data_;
  const Inputs& inputs_;
  const FitTable& fits_;
  const ErrorSums& sums_;
  Index observables_;
  Lines lines_;
  // The line of each point, and then of each input.
  std::vector<Index> line_of_;
  // The part of the squared errors that comes from the fits' standard deviations.
  Vector fit_variances_;
  // How many times each visited candidate counts.
  std::map<Index, double> multiples_;
  // The averaged derivatives in the points, and in the inputs.
  Matrix gradient_;
  std::map<std::string, Vector> of_inputs_;
};

}  // namespace

Budget budget_of(const runner::Ranks& ranks, Averager& averager, const FitTable& fits,
                 const ErrorSums* sums) {
  const Index observables = std::ssize(averager.analysis().observables);
  const Index points = averager.observations().points.size();
  const Index columns = points + averager.analysis().most_parameters();
  if (observables * columns > limits::BUDGET_NUMBERS) return {};
  std::optional<BudgetSums> budget;
  if (sums != nullptr) budget.emplace(averager, fits, *sums);
  averager.revisit(
      ranks, budget ? budget->choose_visits() : std::vector<Index>(), 2 * observables * columns,
      [&](const Minimum& minimum, std::span<double> record) {
        auto rows = Matrix::Map(record.data(), 2 * observables, columns);
        describe_sensitivity(minimum, points, rows);
      },
      [&](Index row, std::span<const double> record) {
        budget->add_visit(row, Matrix::Map(record.data(), 2 * observables, columns));
      });
  return budget ? std::move(*budget).finish() : Budget();
}

}  // namespace abic::average
