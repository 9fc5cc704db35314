// What a study is, before it meets a problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/ensemble.h"
#include "abic/covariance/fitter.h"
#include "abic/covariance/model.h"

namespace abic::study {

enum class Sampling {
  // d and g ΔT from their joint covariance, at a cost free of n.
  projected,
  // A normal number for each of the n parameters, as in the paper.
  full,
};

// The mean ABIC and u of a one-parameter model with θ held at each of these values.
struct Scan {
  Index model = 0;
  double from = 0;
  double to = 0;
  Index points = 0;
  // Where the job says so, for messages.
  std::string place = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(model, from, to, points, place);
  }
};

struct StudyDesign {
  std::vector<covariance::ModelSpec> models;
  std::vector<covariance::Ensemble> ensembles;
  std::vector<Scan> scans;
  // The true Vm: a matrix's name, or a model's, which is then fitted to the measured residual.
  std::string truth = "Vm";
  // Where the job says so, for messages.
  std::string truth_place;
  std::uint64_t seed = 1;
  Sampling sampling = Sampling::projected;
  covariance::Optimizer optimizer = covariance::Optimizer::automatic;
  bool keeps_samples = false;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(models, ensembles, scans, truth, truth_place, seed, sampling, optimizer, keeps_samples);
  }
};

}  // namespace abic::study
