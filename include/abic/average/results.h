// A whole model average: the fits, what each criterion makes of them, and notes on how far to
// trust it.
#pragma once

#include "abic/average/cross_checks.h"
#include "abic/average/errors.h"
#include "abic/average/finished_fits.h"
#include "abic/average/inspection.h"

namespace abic::average {

// All that a rank needs to fit the candidates.
struct Task {
  Analysis analysis;
  Observations observations;
  // Where the models' functions are averaged, as grid_of() gives it. It may be empty.
  Matrix grid;
  // Whether the results are to have the numbers that only figures need.
  bool wants_figures = false;
  CovariancesWanted covariances = CovariancesWanted::of_observables;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(analysis, observations, grid, wants_figures, covariances);
  }
};

// What one criterion makes of the fits.
struct Weighting {
  Criterion criterion = BAIC;
  // One for each candidate. They sum to one.
  Vector weights;
  std::vector<Average> observables;
  // One for each point of the grid.
  std::vector<Average> function;

  const char* name() const { return CRITERION_NAMES[criterion]; }
};

// The models and the data behind fits that abic made itself.
struct Fitted {
  Analysis analysis;
  std::vector<Candidate> candidates;
  Points points;
  // The data's mean at each point, and its standard error.
  Vector mean;
  Vector standard_error;
  std::vector<std::string> checksums;
  // The N of the largest ensemble, or zero if only the mean and its covariance were given.
  Index samples = 0;
  Matrix grid;
  std::vector<Ensemble> ensembles;
  FittedParameters parameters = {};
  // It is empty for uncorrelated fits.
  EvidenceWeighting evidence = {};
  // These two only if the task wants figures.
  std::optional<Comparison> comparison = {};
  VariationSplit variations = {};

  const FitModel& model_of(Index row) const { return analysis.models[candidates[row].model]; }
  // The value that the candidate takes of each of its model's lists of bounds.
  std::vector<double> bounds_of(Index row) const {
    return model_of(row).bounds_of(candidates[row].range);
  }
};

struct Results {
  std::vector<std::string> observables;
  FitTable fits;
  // One for each criterion that the data allow, in the order of Criterion.
  std::vector<Weighting> weightings;
  Covariances covariances;
  std::vector<std::string> notes;
  // Absent for fits that another program made, which have `finished_names` instead.
  std::optional<Fitted> fitted;
  std::vector<std::string> finished_names;

  // The weighting to quote: PPIC where there are samples, and BAIC otherwise.
  const Weighting& leading() const;
  // The p-value of a candidate's χ², with its effective degrees of freedom if they are known. It is
  // NaN without any.
  double p_value(Index row) const;
  // The p-value of χ² + χ²_prior, with a degree of freedom for each kept point, less one for
  // each flat prior. It is NaN for an uncorrelated fit.
  double q_value(Index row) const;
  // A candidate's model with its alternatives, and the same with its range if it cuts any points.
  // They are made when asked for, since a million of them take more memory than the numbers.
  std::string model_name(Index row) const;
  std::string label(Index row) const;
};

// Every rank calls this with the same task, and the root gets the results. `notes` are those made
// while the data were read. It throws on all ranks or on none: InputError if every fit fails.
Results average(const runner::Ranks& ranks, Task task, std::vector<std::string> notes = {});

Results average(FinishedFits fits, Subset subset, std::vector<std::string> notes = {});

}  // namespace abic::average
