// The search that takes each candidate that could carry weight to its best minimum.
//
// It goes in rounds. In the first, every candidate descends from its priors. Then the root plans
// turns for those that have something left to try, from the fits as the last round left them, until
// none has. So the ranks only share out a round's turns, and their number changes nothing.
#pragma once

#include <map>

#include "abic/average/candidate_fitter.h"
#include "abic/average/minima.h"
#include "abic/runner/ranks.h"

namespace abic::average {

// A minimum that is nearly as low as a candidate's best, and gives other estimates.
struct Rival {
  // Its share of the two minima's posterior probability.
  double share = 0;
  // The observable that differs most, and its value there.
  Index observable = 0;
  double value = 0;
  // Whether it is the lower one, and was passed over as far less probable.
  bool is_lower = false;
};

struct SearchResult {
  // Every rank has these.
  Minima minima;
  // Only the root has the table, and the rivals by their candidates' rows.
  FitTable fits;
  std::map<Index, Rival> rivals;
};

// Every rank calls this, and it throws on all of them or on none.
SearchResult search_for_minima(const runner::Ranks& ranks, CandidateFitter& fitter);

}  // namespace abic::average
