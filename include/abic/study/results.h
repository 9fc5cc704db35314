// What a study finds. Each Vector here has an entry for each target, unless it says otherwise.
#pragma once

#include <string>
#include <vector>

#include "abic/core/histogram.h"
#include "abic/core/matrix.h"
#include "abic/study/design.h"

namespace abic::study {

struct Estimate {
  double value = 0;
  double standard_error = 0;
};

// A row less the lowest of a set of rows. All rows see the same samples, so the standard error of
// this paired difference is far smaller than theirs.
struct Excess {
  Estimate abic;
  std::vector<Estimate> u, u_conditional;
};

// A model, or one of an ensemble's two rules.
struct RowResults {
  std::string name;
  // An ensemble has no θ of its own.
  Index q = 0;
  Estimate abic;
  // For each θ.
  Vector mean_theta;
  Vector mean_error;
  std::vector<Estimate> u, u_conditional;
  Vector coverage95;
  std::int64_t failed = 0;
  Excess above_best;
};

struct EnsembleResults {
  std::string name;
  // These have an entry for each member.
  std::vector<std::string> members;
  std::vector<std::int64_t> selected;
  std::vector<Excess> above_best;
};

// What the sums of a tally give.
struct TallyResults {
  std::vector<RowResults> rows;
  std::vector<EnsembleResults> ensembles;
};

struct Histogram {
  HistogramAxis axis;
  // For each of the axis's slots.
  Vector counts;
};

struct StudyHistograms {
  // For each row and target.
  std::vector<std::vector<Histogram>> errors;
  // For each row and θ.
  std::vector<std::vector<Histogram>> thetas;
};

// Exact means with θ held fixed.
struct ScanResults {
  std::string model;
  // These have an entry, or a row, for each point.
  Vector theta;
  Vector mean_abic;
  Matrix u;
  double theta_of_lowest_abic = 0;
  Vector theta_of_lowest_u;
};

// How one model was fitted.
struct FitSettings {
  std::string name;
  covariance::ModelKind kind = covariance::ModelKind::fixed;
  std::vector<std::string> theta_labels;
  // The starts that each fit took.
  Index starts = 0;
};

struct Results {
  // What was run. `problem` is its name, as the user gave it.
  StudyDesign design;
  std::string problem;
  std::vector<std::string> experiment_names;
  std::vector<std::string> target_names;
  std::vector<FitSettings> fits;

  // Each target's variance before adjustment, and v: after it, with the true Vm.
  Vector prior_variance;
  Vector reference_variance;
  // The true Vm, with its correlations and its eigenvalues.
  Matrix method_covariance;
  Matrix method_correlation;
  Vector method_eigenvalues;
  std::vector<ScanResults> scans;

  // These alone depend on the samples.
  TallyResults sampled;
  StudyHistograms histograms;
};

}  // namespace abic::study
