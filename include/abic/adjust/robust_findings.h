// What the robust model added to the uncertainty, and why. Each struct is a table by columns, and
// docs/adjustment.md says what the columns mean.
#pragma once

#include <string>
#include <vector>

#include "abic/robust/terms.h"

namespace abic::adjust {

struct RobustFindings {
  // The row's variance is the sum of the squares of `stated_sd` and `added_sd`.
  struct Targets {
    std::vector<std::string> name;
    Vector stated_shift, stated_sd, shift, sd, added_sd;
    Vector numerical_error, predicted_numerical_error;
  };
  // The probability that a term is there, and its root mean square size if it is.
  struct TermColumns {
    std::vector<double> probability, sd;
  };
  struct Kinds {
    std::vector<std::string> name;
    std::vector<double> scale;
    TermColumns scatter, series;
  };
  struct Groups {
    std::vector<std::string> name, kind;
    TermColumns scatter, offset;
    // The mean and the sd of the error that the group's experiments share.
    std::vector<double> shared_error, shared_error_sd;
    // Each group's share of each target's added variance.
    Matrix added_variance;
  };

  // The groups' terms and the outliers whose probability the data have doubled, likeliest first.
  struct Doubts {
    std::vector<robust::TermKind> term;
    std::vector<std::string> name;
    std::vector<double> prior_probability;
    TermColumns posterior;
  };

  // The row's name.
  std::string row;
  Index draws = 0;
  // The largest numerical error, as a share of its sd.
  double relative_error = 0;
  Targets targets;
  Kinds kinds;
  Groups groups;
  Doubts doubts;
  // For each experiment; NaN for those that are not in use.
  Vector outlier_probability;
};

std::vector<std::string> notes_on(const RobustFindings& findings);

}  // namespace abic::adjust
