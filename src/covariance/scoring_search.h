// Fisher scoring within bounds: the steps that the dense and the large solver take for one sample.
#pragma once

#include <limits>

#include "covariance/dense_likelihood.h"

namespace abic::covariance {

// What the searches of one descent know of its variables.
struct SearchSpace {
  // Each x lies between zero and this.
  Vector largest;
  // Whether each x only scales a definite matrix.
  Eigen::Array<bool, Eigen::Dynamic, 1> is_a_size;
  // As in Descent.
  Index held = -1;
};

// One sample's way down.
class Search {
 public:
  Search(Index number, Vector start) : sample(number), x(std::move(start)), trial(x) {}

  // Takes the score at `trial`, and sets the next trial. Returns whether it has converged.
  bool advance(const Score& score, const SearchSpace& space, double tolerance);

  Index sample;
  Vector x, trial;
  double objective = std::numeric_limits<double>::infinity();

 private:
  bool take_newton_step(const Score& score, const Vector& scale, double tolerance);

  Vector gradient_;
};

}  // namespace abic::covariance
