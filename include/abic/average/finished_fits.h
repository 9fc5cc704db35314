#pragma once

#include "abic/average/fits.h"

namespace abic::average {

// Fits that another program made.
struct FinishedFits {
  std::vector<std::string> names;
  std::vector<std::string> observables;
  // Without criteria, which the averager adds.
  FitTable table;
  // The number of samples behind their covariance, or zero if that is not known.
  Index samples = 0;
};

}  // namespace abic::average
