#pragma once

#include "abic/covariance/projection.h"
#include "abic/study/design.h"

namespace abic::study {

// All that a rank needs. The root makes it from the problem, and shares it.
struct StudySetup {
  // With its default models, if it had none.
  StudyDesign design;
  // For the experiments that the design selects.
  covariance::Projection projection;
  Matrix true_method_covariance;
  // For full sampling alone: see prior_loadings().
  Matrix prior_loadings;
  // Only for a truth that doubts M or Ve: the projection with those that it has fitted.
  std::optional<covariance::Projection> fitted_projection = {};
  // The names of the experiments that are left out. Only the root has them.
  std::vector<std::string> excluded = {};
  // What a reader of the results must know. Only the root has them.
  std::vector<std::string> notes = {};

  // The projection that samples are drawn from. The models never see it.
  const covariance::Projection& true_projection() const {
    return fitted_projection ? *fitted_projection : projection;
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(design, projection, true_method_covariance, prior_loadings, fitted_projection);
  }
};

// Projects the problem, and finds the truth. Throws InputError if they do not go with the design.
StudySetup set_up(const StudyDesign& design, const covariance::Problem& problem);

}  // namespace abic::study
