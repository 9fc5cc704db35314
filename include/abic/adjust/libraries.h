// Compares covariance libraries: problems with the same experiments and residuals, and other M.
#pragma once

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "abic/adjust/plan.h"

namespace abic::adjust {

struct Results;

// One library under one model that has an ABIC.
struct LibraryModel {
  std::string library, model;
  // The weight is among all libraries and models.
  double abic = 0, weight = 0, chi2 = 0, p_value = 0;
};

// One target under one library's adopted row.
struct LibraryTarget {
  std::string library, target, adopted;
  double prior_sd = 0, shift = 0, sd = 0, predicted_shift = 0, predicted_sd = 0;
  double limit = std::nan("");
};

struct LibraryScore {
  std::string name;
  // The model with the lowest ABIC, and that ABIC.
  std::string model = {};
  double abic = std::nan("");
  // The sum of its models' weights.
  double weight = std::nan("");
};

// It is empty if the job compares nothing.
struct Comparison {
  std::vector<LibraryScore> libraries;
  std::vector<LibraryModel> models;
  std::vector<LibraryTarget> targets;
  std::vector<std::string> notes;
};

// A problem is loaded only when its turn comes, since each may fill the memory.
struct Library {
  std::string name;
  std::function<covariance::Problem()> load;
};

// Adjusts each of `others` by the plan, to just the experiments that gave `results`. Those are of
// the library `name`, with these `responses`. Throws InputError if a problem's experiments differ.
Comparison compare(const std::string& name, const covariance::Responses& responses,
                   const Results& results, const std::vector<Library>& others, AdjustmentPlan plan,
                   const nuclear::PriorTreatment& treatment);

}  // namespace abic::adjust
