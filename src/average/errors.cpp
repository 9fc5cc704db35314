#include "abic/average/errors.h"

#include <algorithm>

#include "abic/average/error_sums.h"
#include "abic/core/limits.h"
#include "abic/runner/share.h"

namespace abic::average {
namespace {

// A candidate is visited for a sum only if it has more weight in it than this. Spreads are capped
// and biases are small, but a distance may be huge.
constexpr double LEAST_FOR_DISTANCE = 1e-20;
constexpr double LEAST_FOR_SPREAD = 1e-12;
constexpr double LEAST_FOR_BIAS = 1e-10;

// The sums of `count` averages from the `first`, under each criterion that has an error. The
// leading criterion comes last.
std::vector<ErrorSums> sums_for(AveragedFits& averaged, const MatrixView& factors, Index first,
                                Index count) {
  std::vector<ErrorSums> all;
  for (CriterionAverages& under : averaged.criteria) {
    if (!has_error(under.criterion)) continue;
    all.emplace_back(averaged.fits, under.criterion, factors,
                     std::span(under.estimates).subspan(first, count));
  }
  return all;
}

// The table has all that the distances and the spreads of the observables need.
std::vector<ErrorSums> sums_from_table(AveragedFits& averaged, const StudentFactors& factors) {
  const FitTable& fits = averaged.fits;
  const Index count = (fits.values.cols() - FitTable::ESTIMATES) / 2;
  std::vector<ErrorSums> all = sums_for(averaged, factors, 0, count);
  for (ErrorSums& sums : all) {
    for (Index row = 0; row < fits.size(); ++row) sums.add_distances(row, fits.estimates(row));
    for (Index row = 0; row < fits.size(); ++row) sums.add_spreads(row, fits.estimates(row));
  }
  return all;
}

// Only the root's `averaged` counts, and the root gets the result.
StudentFactors factors_for(const runner::Ranks& ranks, Averager& averager,
                           const AveragedFits& averaged) {
  const std::vector<Ensemble>& ensembles = averager.observations().ensembles;
  const FitTable& fits = averaged.fits;
  const Index count = ranks.is_root() ? fits.size() : 0;
  if (ensembles.size() == 1) {
    if (count == 0) return {};
    return student_factors(fits, ensembles.front(), averager.analysis().is_correlated);
  }
  std::vector<Index> rows;
  for (Index row = 0; row < count; ++row) {
    if (fits.failure(row) == Failure::none) rows.push_back(row);
  }
  StudentFactors factors = Matrix::Ones(count, std::ssize(averager.analysis().observables) + 1);
  averager.revisit(
      ranks, std::move(rows), factors.cols(),
      [&](const Minimum& minimum, std::span<double> record) {
        write_student_factors(minimum, ensembles, record);
      },
      [&](Index row, std::span<const double> record) {
        std::ranges::copy(record, &factors(row, 0));
      });
  return factors;
}

// The rows whose weight, or whose tempered weight, is above the given one under any criterion.
std::vector<Index> rows_above(const std::vector<ErrorSums>& all, double weight, double tempered) {
  std::vector<Index> rows;
  for (Index row = 0; !all.empty() && row < all.front().weights().size(); ++row) {
    const auto counts = [&](const ErrorSums& sums) {
      return sums.weights()[row] > weight || sums.tempered_weights()[row] > tempered;
    };
    if (std::ranges::any_of(all, counts)) rows.push_back(row);
  }
  return rows;
}

// Completes the sums of the observables, or of the grid, by visits to the candidates' minima. Only
// the root has any sums.
class Visits {
 public:
  Visits(const runner::Ranks& ranks, Averager& averager, Index most_parameters)
      : ranks_(ranks), averager_(averager), most_parameters_(most_parameters) {}

  void for_observables(std::vector<ErrorSums>& all, bool wants_covariance) {
    const Index count = std::ssize(averager_.analysis().observables);
    Estimates joined = {Vector(count), {}, {}};
    const auto estimate = [&](const Minimum& minimum) -> const Estimates& {
      joined.errors.resize(minimum.fit.parameters().size(), count);
      for (Index i = 0; i < count; ++i) {
        const Estimates& one = minimum.observable(i);
        joined.means[i] = one.means[0];
        joined.errors.col(i) = one.errors;
      }
      return joined;
    };
    complete(all, {count, estimate, false, wants_covariance && count > 1});
  }

  void for_grid(std::vector<ErrorSums>& all, bool wants_covariance) {
    const Matrix& grid = averager_.grid();
    const auto estimate = [&](const Minimum& minimum) -> const Estimates& {
      return minimum.estimate(minimum.model.formula, grid);
    };
    const auto describe = [&](const Minimum& minimum, std::span<double> record) {
      estimate(minimum).write_pairs(record);
    };
    const auto take = [&](Index row, std::span<const double> pairs) {
      for (ErrorSums& sums : all) sums.add_distances(row, pairs);
    };
    averager_.revisit(ranks_, rows_above(all, LEAST_FOR_DISTANCE, INFINITY), 2 * grid.cols(),
                      describe, take);
    complete(all, {grid.cols(), estimate, true, wants_covariance});
  }

 private:
  struct Subject {
    Index count;
    std::function<const Estimates&(const Minimum&)> estimate;
    bool lacks_spreads;
    bool wants_covariance;
  };

  // A record has the pairs, then the biases, and then for a covariance the independent errors.
  void complete(std::vector<ErrorSums>& all, const Subject& subject) {
    // Leverages mean nothing unless the fit has the samples' own covariance.
    const Analysis& analysis = averager_.analysis();
    const bool has_bias =
        averager_.observations().samples > 0 && analysis.svd_cut == 0 && analysis.is_correlated;
    const double least_weight = has_bias ? LEAST_FOR_BIAS : INFINITY;
    std::vector<Index> biased = rows_above(all, least_weight, INFINITY);
    runner::share(ranks_, biased);
    const Index count = subject.count, steps = subject.wants_covariance ? most_parameters_ : 0;

    const auto describe = [&](const Minimum& minimum, std::span<double> record) {
      const Estimates& estimates = subject.estimate(minimum);
      estimates.write_pairs(record.first(2 * count));
      auto rest = Matrix::Map(record.data() + 2 * count, 1 + steps, count);
      rest.setZero();
      if (std::ranges::binary_search(biased, minimum.row)) {
        rest.row(0) = skew_bias(minimum).transpose().lazyProduct(estimates.errors);
      }
      if (steps > 0) rest.middleRows(1, estimates.errors.rows()) = estimates.errors;
    };
    const auto take = [&](Index row, std::span<const double> record) {
      for (ErrorSums& sums : all) {
        if (subject.lacks_spreads) sums.add_spreads(row, record);
        sums.add_biases(row, record.subspan(2 * count));
      }
      if (!subject.wants_covariance) return;
      all.back().add_covariance(row, record, Matrix::Map(record.data() + 3 * count, steps, count));
    };
    const bool needs_tempered = subject.lacks_spreads || subject.wants_covariance;
    averager_.revisit(ranks_,
                      needs_tempered ? rows_above(all, least_weight, LEAST_FOR_SPREAD) : biased,
                      (3 + steps) * count, describe, take);
    for (const ErrorSums& sums : all) sums.set_errors();
  }

  const runner::Ranks& ranks_;
  Averager& averager_;
  Index most_parameters_;
};

}  // namespace

Covariances add_errors(const runner::Ranks& ranks, Averager& averager, AveragedFits& averaged,
                       CovariancesWanted wanted) {
  const Analysis& analysis = averager.analysis();
  const Index grid_points = averager.grid().cols();
  const bool has_sums = ranks.is_root() && averaged.has_average();
  const StudentFactors factors = factors_for(ranks, averager, averaged);
  std::vector<ErrorSums> of_observables, of_grid;
  if (has_sums) of_observables = sums_from_table(averaged, factors);

  Covariances result;
  Visits visits(ranks, averager, analysis.most_parameters());
  visits.for_observables(of_observables, wanted != CovariancesWanted::none);
  if (wanted != CovariancesWanted::none) {
    if (has_sums) result.of_observables = of_observables.back().covariance();
    result.budget =
        budget_of(ranks, averager, averaged.fits, has_sums ? &of_observables.back() : nullptr);
  }
  if (grid_points == 0) return result;

  of_observables.clear();
  if (has_sums) {
    of_grid =
        sums_for(averaged, factors.rightCols(1), std::ssize(analysis.observables), grid_points);
  }
  visits.for_grid(of_grid, wanted == CovariancesWanted::all);
  if (has_sums && wanted == CovariancesWanted::all) result.of_grid = of_grid.back().covariance();
  return result;
}

Covariances add_errors_to_finished(AveragedFits& averaged, Index samples) {
  const StudentFactors factors =
      student_factors(averaged.fits, {.name = {}, .samples = samples}, true);
  const std::vector<ErrorSums> all = sums_from_table(averaged, factors);
  all.back().set_errors();
  return {all.back().covariance(), {}};
}

bool allows_grid_covariance(Index candidates, Index grid_points) {
  return grid_points <= limits::GRID_COVARIANCE_POINTS &&
         candidates * grid_points * grid_points <= limits::GRID_COVARIANCE_TERMS;
}

}  // namespace abic::average
