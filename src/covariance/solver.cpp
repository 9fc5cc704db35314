#include <algorithm>
#include <numeric>

#include "abic/core/random.h"
#include "covariance/group_variances.h"
#include "covariance/solvers.h"

namespace abic::covariance {

Descent::Descent(Matrix start, Index samples)
    : x(std::move(start)), objective(Matrix::Zero(1, x.cols())), unconverged(samples) {
  std::iota(unconverged.begin(), unconverged.end(), 0);
}

std::unique_ptr<Solver> make_solver(const TotalCovariance& total, const FixedAdjustment& base,
                                    Use use) {
  const Model& model = total.model();
  if (total.projection().low_rank) return make_large_solver(total, base);
  if (model.doubts.size() > 0) return make_dense_solver(total, base);
  const bool is_large =
      base.experiments() > LARGEST_IN_LANES && total.can_be_summed(Vector::Zero(model.q()));
  if (is_large && model.q() > 1 && GroupVariances::of(model.terms)) {
    return make_large_solver(total, base);
  }
  const auto is_rank_one = [](const Term& term) { return term.shape == Term::Shape::rank_one; };
  if (std::all_of(model.terms.begin(), model.terms.end(), is_rank_one)) {
    if (std::unique_ptr<Solver> solver = make_rank_one_solver(base, model)) return solver;
  }
  // A spectrum takes many factors' time, and pays for it only over many samples.
  const bool wants_spectrum = model.q() == 1 && use == Use::many_samples;
  if (is_large && !wants_spectrum && total.compression() != nullptr) {
    return make_large_solver(total, base);
  }
  if (model.q() == 1) return make_one_parameter_solver(base, model.terms.front());
  return make_dense_solver(total, base);
}

Index switched_pool_size(Index terms) {
  return std::min<Index>(64, 2 * terms * terms);
}

std::vector<Matrix> switched_starts(const Matrix& large, std::span<const Index> numbers) {
  const Index terms = large.rows();
  std::vector<Matrix> starts;
  for (const Index number : numbers) {
    const Vector uniforms = RandomStream{0, Purpose::starts}.uniforms(number, 2 * terms);
    // The share of the terms that are on: none, all, and then 3/4, 1/4 and 1/2 in turn.
    const double share = number < 2 ? static_cast<double>(number) : 0.25 + 0.25 * (number % 3);
    Matrix& start = starts.emplace_back(terms, large.cols());
    for (Index k = 0; k < terms; ++k) {
      // Past start 1, a size lies within a factor of ten of `large`.
      const double size = number == 1 ? 1 : std::pow(10, 2 * uniforms[terms + k] - 1);
      start.row(k) = (uniforms[k] < share ? size : 0) * large.row(k);
    }
  }
  return starts;
}

}  // namespace abic::covariance
