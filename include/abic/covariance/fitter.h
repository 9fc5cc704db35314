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
  Fitter(const Projection& projection, const std::vector<Model>& models,
         Optimizer optimizer = Optimizer::automatic);

  // For each model, the best fit from dozens of starts, in the first column of its batches.
  std::vector<Fits> fit_one(const Vector& residual) const;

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
    // A model has one of these, or neither if its Vm is zero.
    std::optional<FixedAdjustment> fixed;
    std::unique_ptr<Solver> solver;
    // An earlier model whose terms are the first of this one's. Its fit is then the first start,
    // so that a larger model never has the higher L.
    std::optional<std::size_t> nested;
    // Numbers in the solver's pool.
    std::vector<Index> starts;
  };
  using Search = std::function<Descent(const Plan&, const Matrix& data, const std::vector<Fits>&)>;

  std::vector<Fits> fit_each(const Matrix& residuals, Index samples, const Search& search) const;
  static std::vector<Matrix> starts_of(const Plan& plan, const Matrix& data,
                                       const std::vector<Fits>& earlier,
                                       const std::vector<Index>& numbers);

  FixedAdjustment base_;
  Optimizer optimizer_;
  std::vector<Plan> plans_;
};

}  // namespace abic::covariance
