// What a study is, before it meets a problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abic/adjust/plan.h"

namespace abic::study {

enum class Sampling {
  // d and g ΔT from their joint covariance, at a cost free of n.
  projected,
  // A normal number for each of the n parameters, as in the paper.
  full,
};

// The mean ABIC and u of a one-parameter model, with θ held at `points` values from `from` to `to`.
struct Scan {
  // The model's name.
  std::string model;
  double from = 0;
  double to = 0;
  Index points = 0;
  Origin origin = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(model, from, to, points, origin);
  }
};

struct StudyDesign {
  // With no models, a study takes the default ones of an adjustment.
  std::vector<covariance::ModelSpec> models;
  std::vector<covariance::EnsembleSpec> ensembles;
  std::vector<Scan> scans;
  // The true Vm: a matrix's name, or a model's, which is then fitted to the measured residual.
  // Nothing stands for the problem's own Vm, even if a model is called "Vm".
  std::optional<std::string> truth;
  std::uint64_t seed = 1;
  Sampling sampling = Sampling::projected;
  covariance::Optimizer optimizer = covariance::Optimizer::automatic;
  bool keeps_samples = false;
  Origin origin = {};
  // The job's table [adjust]: the experiments to use, and a filter to try as a row.
  adjust::Selection selection = {};
  std::optional<adjust::Chi2Filter> filter = {};
  Origin adjust_origin = {};

  std::string truth_name() const { return truth.value_or("Vm"); }
  // The adjustment that the study puts to the test.
  adjust::AdjustmentPlan plan() const {
    return {models, ensembles, optimizer, selection, filter, {}, adjust_origin};
  }
  // The rows of that adjustment, and then the filter's.
  std::vector<covariance::RowSpec> rows() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(models, ensembles, scans, truth, seed, sampling, optimizer, keeps_samples, origin,
            selection, filter, adjust_origin);
  }
};

// Throws InputError for all that is wrong with a design whatever the problem.
void validate(const StudyDesign& design);

}  // namespace abic::study
