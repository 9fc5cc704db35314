// The fit of one candidate at a time: its formula, its points, its criteria and its estimates.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>

#include "abic/average/fits.h"

namespace abic::average {

// What a fit says of a formula at some points.
struct Estimates {
  Vector means;
  // V times the gradient, one mean to a column: how far each step of JacobianFactor moves it.
  Matrix steps;
  // The independent errors of each mean. In a correlated fit they are the steps themselves.
  Matrix errors;

  double sd(Index point) const;
  // Writes each mean and its standard deviation, in turn.
  void write_pairs(std::span<double> pairs) const;
};

// A candidate's fit, at the parameters where it now stands. It lasts until the fitter's next
// bind().
struct Minimum {
  // The result lasts until the next call of either.
  const Estimates& estimate(const Formula& formula, const MatrixView& coordinates) const;
  const Estimates& observable(Index which) const;
  // Estimates::errors from Estimates::steps.
  void find_errors(const MatrixView& steps, Matrix& errors) const;

  Index row;
  const CompiledModel& model;
  // The candidate keeps the window's first `points`.
  const Window& window;
  Index points;
  LeastSquares& fit;
  // Work space.
  Evaluator& evaluator;
  Estimates& estimates;
  // The sandwich_root() of an uncorrelated fit, and the parameters at which it was taken.
  mutable Matrix sandwich = {};
  mutable Vector sandwich_at = {};
};

// The series, the least x and the greatest x of each part's points under these bounds, and the
// points between them that are cut. Ranges with the same result keep the same points. Throws
// InputError if a part keeps none.
struct KeptPoints {
  KeptPoints(const FitModel& model, const std::vector<double>& bounds, const Points& points);

  bool contains(const Points& points, Index point) const;
  bool operator<(const KeptPoints& other) const;

  std::vector<std::array<double, 3>> parts;
  // Sorted.
  std::vector<Index> dropped;
  Index count = 0;
};

// The list of bounds along which a model's ranges share one window: the longer of its first part's.
struct SlidingBound {
  static SlidingBound of(const FitModel& model);

  bool cuts(const Part& part) const { return (is_x_max ? part.x_max : part.x_min) == list; }

  std::size_t list = 0;
  bool is_x_max = false;
  // Its value that keeps the most points.
  double widest = 0;
};

// The points of the core that a model's windows share: nearly all that every range keeps, or none
// if those are few.
std::vector<Index> core_points(const Analysis& analysis, const FitModel& model,
                               const Points& points);

// Sets up the candidates' fits to one data set, and keeps what they can share.
class CandidateFitter {
 public:
  // The numbers that the kept windows may hold before they are dropped: 512 MB.
  static constexpr Index MOST_STORED = 64'000'000;

  // Both must outlive the fitter.
  CandidateFitter(const Analysis& analysis, const Observations& observations);

  const Analysis& analysis() const { return analysis_; }
  const Observations& observations() const { return observations_; }
  const std::vector<Candidate>& candidates() const { return candidates_; }

  // Compiles all formulas now and keeps them, and throws as bind() would for any candidate.
  void prepare_for_many();
  // Call this when the observations have changed.
  void forget_data();

  // Makes this candidate the one to fit. Throws InputError for a bad formula, if it keeps no
  // points, or if their covariance is singular.
  Minimum bind(Index row);
  // Fills a row of a FitTable, after a descent that ended in `failure`.
  void fill_row(const Minimum& minimum, Failure failure, std::span<double> row) const;

 private:
  // A window that begins with the candidate's points, and their number.
  std::pair<const Window*, Index> window_of(const Candidate& candidate);
  void turn_to(const FitModel& model);
  Window window_with(std::vector<Index> points) const;
  CompiledModel& compiled(const Candidate& candidate);
  Failure describe(const Minimum& minimum, std::span<double> row) const;
  Failure judge_correlated(const Minimum& minimum, std::span<double> row) const;
  void judge_uncorrelated(const Minimum& minimum, std::span<double> row) const;

  const Analysis& analysis_;
  const Observations& observations_;
  std::vector<Candidate> candidates_;
  LeastSquares least_squares_;
  Evaluator evaluator_;
  Estimates estimates_;

  // The compiled variants, by model and variant. A million of them would fill the memory, so beyond
  // `steps_to_keep_` only the last one stays.
  using Variant = std::pair<Index, Index>;
  std::map<Variant, CompiledModel> compiled_;
  std::optional<Variant> passing_;
  Index kept_steps_ = 0;
  Index steps_to_keep_;

  // The cores by their points, and the windows by their core and the points that they have.
  std::map<std::vector<Index>, std::shared_ptr<const Window>> cores_;
  std::map<std::pair<const Window*, KeptPoints>, Window> windows_;
  // The model that was last fitted, with its sliding bound and its core, if it has one.
  Index last_model_ = -1;
  SlidingBound sliding_;
  std::shared_ptr<const Window> core_;
  // The numbers that the cores and the windows hold.
  Index stored_ = 0;
};

}  // namespace abic::average
