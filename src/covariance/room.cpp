#include "abic/covariance/room.h"

#include <algorithm>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"

namespace abic::covariance {
namespace {

// How often each number is held at the peak. The counts come from the code, and were compared with
// the peak memory of adjust. They err low, so that no job that would fit is refused.
// G and g, and their products with M.
constexpr Index SENSITIVITY_COPIES = 2;
// Ve, Vm and the named matrices are in the problem and in its projection.
constexpr Index MATRIX_COPIES = 2;
// A, its factor and whitener, a total, its factor and inverse, and the posterior's kernel.
constexpr Index WORKING_MATRICES = 7;
// A model's terms are in the model, and about twice more in its solver.
constexpr Index TERM_COPIES = 3;

Index entries_of(const ModelSpec& model, Index experiments) {
  const Index added =
      std::ssize(model.prior_factors) + (model.plus ? 1 : 0) + (model.group_correlation ? 1 : 0);
  const Index rows = model.kind == ModelKind::eigen ? std::min(model.modes, experiments)
                                                    : std::ssize(model.matrices) * experiments;
  return (rows + added * experiments) * experiments;
}

}  // namespace

void require_room(const ProblemSize& size, const std::vector<ModelSpec>& models, bool is_dense) {
  const Index r = size.experiments, responses = r + size.targets;
  Index terms = 0;
  for (const ModelSpec& model : models) {
    terms += entries_of(model, r);
    if (terms > limits::MATRIX_ENTRIES) {
      throw InputError::at(model.origin.place,
                           "with this model the job's matrices pass the limit of {} entries",
                           limits::MATRIX_ENTRIES);
    }
  }
  const Index n = size.parameters;
  const Index squares = is_dense ? responses * responses + TERM_COPIES * terms +
                                       (MATRIX_COPIES * size.matrices + WORKING_MATRICES) * r * r
                                 : size.targets * size.targets + WORKING_MATRICES * n * n;
  const Index numbers = SENSITIVITY_COPIES * responses * n + squares;
  require_memory(
      static_cast<double>(numbers) * sizeof(double),
      fmt::format("fitting the models to {} experiments with {} parameters", r, size.parameters));
}

}  // namespace abic::covariance
