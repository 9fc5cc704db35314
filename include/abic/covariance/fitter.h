// Fits a job's models to residuals: a study's in batches, and an adjustment's one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "abic/covariance/fits.h"
#include "abic/covariance/model.h"
#include "abic/covariance/solver.h"

namespace abic::covariance {

enum class Optimizer {
  // The SIMD solvers, and NLopt for the samples on which they do not converge.
  automatic,
  nlopt,
};

class Fitter {
 public:
  // The projection and the models must outlive it. A fit throws InputError if its residual is too
  // large for the rounding error to be negligible.
  Fitter(const Projection& projection, const std::vector<Model>& models,
         Optimizer optimizer = Optimizer::automatic, Use use = Use::one_residual);

  // Fits one residual. For each model it gives the best fit from dozens of starts, or from
  // `most_starts`, in the first column of its batches.
  std::vector<Fits> fit_one(const Vector& residual, std::optional<Index> most_starts = {}) const;
  // The intervals about the θ that fit_one() gave for this model.
  ThetaIntervals intervals(Index model, const Vector& residual, const Vector& theta) const;
  const TotalCovariance& total(Index model) const { return *plans_[model].total; }

  // Chooses for each model the fewest starts that find the best minimum often enough, from a fixed
  // pilot. `draw(width)` gives a batch of up to that many typical residuals. Call this before
  // fit().
  void choose_starts(const std::function<Matrix(Index)>& draw);
  // For each model, its fits of the first samples of a batch. The other columns mean nothing.
  std::vector<Fits> fit(const Matrix& residuals, Index samples) const;

  // For each model, the number of starts that fit() takes.
  std::vector<Index> start_counts() const;
  // The rough cost of fit() with one start, in cycles a sample.
  double cost() const;

 private:
  struct Plan {
    // It is on the heap because the solver refers to it.
    std::unique_ptr<TotalCovariance> total;
    // The adjustment with the fixed part of Vm alone, if there is one.
    std::optional<FixedAdjustment> fixed;
    std::unique_ptr<Solver> solver;
    // An earlier model whose terms are the first of this one's. Its fit is then the first start,
    // so that a larger model never has the higher L.
    std::optional<std::size_t> nested;
    // Numbers in the solver's pool.
    std::vector<Index> starts;
    // In a study, a model with one term of which the fixed Vm is a multiple, and its solver's
    // chi2_weights() there. They give χ² in r operations, where whitening takes r².
    std::optional<std::size_t> scaled;
    Matrix chi2_weights;
  };
  using Search = std::function<Descent(const Plan&, const Matrix& data, const std::vector<Fits>&)>;

  std::vector<Fits> fit_each(const Matrix& residuals, Index samples, const Search& search) const;
  void find_scaled_model(Plan& plan) const;
  void require_resolved(const Matrix& residuals, Index samples) const;
  void mend_rounding(const Plan& plan, const Matrix& residuals, const Fits& at_zero, Index samples,
                     Fits& fits) const;
  static std::vector<Matrix> starts_of(const Plan& plan, const Matrix& data,
                                       const std::vector<Fits>& earlier,
                                       const std::vector<Index>& numbers);

  const Projection& projection_;
  FixedAdjustment base_;
  // The largest factor by which the experiments can shrink a target's variance.
  double shrinkage_ = 1;
  Optimizer optimizer_;
  std::vector<Plan> plans_;
};

}  // namespace abic::covariance
