// Which of a problem's experiments are to be fitted.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/core/matrix.h"
#include "abic/core/origin.h"
#include "abic/covariance/projection.h"

namespace abic::adjust {

// The experiments that meet all the conditions that are given.
struct Choice {
  // These two are wildcard patterns in any letter case, unless something is spelt just so.
  std::optional<std::string> name = {}, group = {};
  // The least c_k to `target`, or else to any one target.
  std::optional<double> min_ck = {};
  std::optional<std::string> target = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, group, min_ck, target);
  }
};

// The measured experiments of any choice in `include`, or all if it has none, less those of any
// choice in `exclude`.
struct Selection {
  std::vector<Choice> include = {}, exclude = {};
  // Where the job has its table [adjust].
  Origin origin = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(include, exclude, origin);
  }
};

// Their positions, rising. Throws InputError if a choice has no experiment, or if none is left.
std::vector<Index> selected_experiments(const Selection& selection,
                                        const covariance::Projection& projection);
// The same, with a pass over M if a choice needs c_k.
std::vector<Index> selected_experiments(const Selection& selection,
                                        const covariance::Problem& problem);

}  // namespace abic::adjust
