#include "abic/average/memory_needs.h"

#include <fmt/format.h>

#include <algorithm>

#include "abic/average/candidate_fitter.h"
#include "abic/average/chain.h"
#include "abic/core/memory.h"

namespace abic::average {
namespace {

// All needs below are counted in numbers of 8 bytes.
double bytes_of(Index numbers) {
  return 8 * static_cast<double>(numbers);
}

// A window of d points is made of its correlation, factored in place, and the whitener, each
// d × d. It keeps as many numbers, and the points' samples and their distances, and the fitter
// keeps a model's windows up to a limit. They have one core between them.
Index for_windows(const Analysis& analysis, const Points& points, Index samples) {
  Index most = 0;
  for (const FitModel& model : analysis.models) {
    const Index d = std::ssize(widest_range(model, points));
    const Index window = 2 * d * (d + samples);
    // Without an SVD cut, the ranges that differ only in the sliding bound share a window.
    const Index sharing = std::ssize(model.bounds[SlidingBound::of(model).list]);
    const bool shares = analysis.svd_cut == 0 && model.has_plain_ranges();
    const Index windows = model.ranges() / (shares ? sharing : 1);
    const Index own = 2 * (d - std::ssize(core_points(analysis, model, points))) * (d + samples);
    const Index others = std::min((windows - 1) * own, CandidateFitter::MOST_STORED);
    // An uncorrelated fit keeps the correlation, and makes the covariance of its residuals.
    most = std::max(most, (analysis.is_correlated ? 1 : 3) * d * d + window + others);
  }
  return most;
}

// The parameters of all candidates.
Index count_parameters(const Analysis& analysis) {
  Index count = 0;
  for (const FitModel& model : analysis.models) {
    count += model.variants() * model.ranges() * std::ssize(model.priors);
  }
  return count;
}

// What each rank holds in the search: the list of the candidates, their turns, and their minima in
// an array that grows by doubling.
Index for_search(const Analysis& analysis) {
  return 20 * analysis.count_candidates() + 2 * count_parameters(analysis);
}

// A FitTable, with the candidates' probabilities.
Index for_table(const Analysis& analysis) {
  const Index row = FitTable::columns_for(std::ssize(analysis.observables));
  return analysis.count_candidates() * (row + 1);
}

// The results are the table with four weights for each row, and at worst every candidate's
// parameters. To be printed or stored, each part of a model takes about four numbers for its range.
Index for_results(const Analysis& analysis) {
  std::size_t parts = 0;
  for (const FitModel& model : analysis.models) parts = std::max(parts, model.parts.size());
  return for_table(analysis) + 4 * count_parameters(analysis) +
         4 * analysis.count_candidates() * (1 + static_cast<Index>(parts));
}

// At each point of a grid, each of three criteria has five running moments, three sums for the
// error, an Average of four, and a copy of five in the output.
constexpr Index NUMBERS_PER_GRID_POINT = Index{3} * (5 + 3 + 4 + 5);

}  // namespace

void require_memory_to_average(const Analysis& analysis, const Observations& observations,
                               const Matrix& grid, bool holds_results) {
  Index numbers =
      for_windows(analysis, observations.points, observations.samples) + for_search(analysis);
  if (holds_results) numbers += for_results(analysis) + NUMBERS_PER_GRID_POINT * grid.cols();
  require_memory(bytes_of(numbers),
                 fmt::format("this average, of {} candidates with {} observables on {} points,",
                             analysis.count_candidates(), analysis.observables.size(),
                             observations.points.size()));
}

void require_memory_for_closure(const Analysis& analysis, const Points& points, Index samples) {
  // A data set's covariance, with that of the noise and its root. Each of its values has two kinds
  // of noise, itself, its deviation from the mean, and three numbers for its autocorrelation.
  const Index data_set = points.size() * (3 * points.size() + 7 * samples);
  require_memory(bytes_of(data_set + for_windows(analysis, points, samples) + for_search(analysis) +
                          for_table(analysis)),
                 fmt::format("this closure test, of {} candidates on {} samples of {} points,",
                             analysis.count_candidates(), samples, points.size()));
}

}  // namespace abic::average
