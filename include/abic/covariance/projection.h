// After the projection nothing depends on the number of parameters.
#pragma once

#include "abic/covariance/problem.h"

namespace abic::covariance {

struct Projection {
  // [G; g] M [G; g]'.
  Matrix joint;
  Responses responses;

  Index experiments() const { return responses.experiments(); }
  Index targets() const { return responses.targets(); }
  // A.
  Matrix base() const;
  // c, which is r by t.
  Matrix cross() const { return joint.topRightCorner(experiments(), targets()); }
  Vector prior_variance() const { return joint.diagonal().tail(targets()); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(joint, responses);
  }
};

// rows M, in one pass over M's blocks.
Matrix times_prior(const MatrixView& rows, const Prior& prior);

// `product` is times_prior of the problem's sensitivity. Throws InputError if A is not positive
// definite, a target's variance is negative, or Vm is indefinite.
Projection project(const Problem& problem, const Matrix& product);
Projection project(const Problem& problem);

// The checks of project(), for a projection that was made or cut down by other means.
Projection checked_projection(Matrix joint, Responses responses);

}  // namespace abic::covariance
