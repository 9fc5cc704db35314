#pragma once

#include "abic/covariance/projection.h"
#include "abic/study/design.h"

namespace abic::study {

// All that a rank needs. The root makes it from the problem, and shares it.
struct StudySetup {
  StudyDesign design;
  covariance::Projection projection;
  Matrix true_method_covariance;
  // For full sampling alone: see prior_loadings().
  Matrix prior_loadings;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(design, projection, true_method_covariance, prior_loadings);
  }
};

// Projects the problem, and finds the truth. Throws InputError if they do not go with the design.
StudySetup set_up(const StudyDesign& design, const covariance::Problem& problem);

// The Vm that the design's `truth` names.
Matrix true_method_covariance(const StudyDesign& design, const covariance::Projection& projection);

}  // namespace abic::study
