// What is done to M before an adjustment or a study uses it, and what the user is told of that.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/repair.h"

namespace abic::nuclear {

struct PriorTreatment {
  bool repairs = true;
  // It acts after the repair.
  std::optional<double> floor = {};
};

// The most blocks that a review lists.
inline constexpr Index LISTED_BLOCKS = 1'000;

struct NamedBlock : covariance::RepairedBlock {
  std::string first_name, second_name;
};

// A target under one M, adjusted with the stated Vm. What that M cannot give is NaN.
struct TargetOutcome {
  double prior_sd, shift, sd;
};

struct RepairEffect {
  std::string target;
  TargetOutcome given, repaired;
};

struct PriorReview {
  // Both lists are empty if M needed no repair.
  std::vector<NamedBlock> blocks;
  std::vector<RepairEffect> effects;
  std::vector<std::string> notes;
};

// Gives the positions of the experiments to adjust to. They may depend on M, which it gets
// repaired.
using ExperimentChooser = std::function<std::vector<Index>(const covariance::Problem&)>;

// Treats the problem's M. The effects are those of an adjustment to the chosen experiments. Throws
// InputError if there is no room for the treatment.
PriorReview treat_prior(covariance::Problem& problem, const PriorTreatment& treatment,
                        const ExperimentChooser& choose);

// What the repair would do to a library that is imported, and stored as given.
PriorReview review_library(const covariance::Problem& problem);

}  // namespace abic::nuclear
