#pragma once

// The words by which jobs, results and checkpoints name a choice. Each list is in the order of the
// choice's enum.

#include <string_view>
#include <vector>

namespace abic::io {

using Words = std::vector<std::string_view>;

inline const Words MODEL_KIND_NAMES = {"fixed",    "scale",      "eigen",
                                       "diagonal", "components", "robust"};
inline const Words THETA_MEANING_NAMES = {"sd", "factor", "correlation"};
inline const Words OPTIMIZER_NAMES = {"auto", "nlopt"};
inline const Words SAMPLING_NAMES = {"projected", "full"};
inline const Words FILTER_NAMES = {"independent", "diagonal", "iter_diag", "delta_chi"};
inline const Words SUBSET_NAMES = {"perfect", "subspace"};

template <class Choice>
std::string_view word_for(Choice choice, const Words& words) {
  return words.at(static_cast<std::size_t>(choice));
}

}  // namespace abic::io
