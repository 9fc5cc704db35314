// The error budget: what each input and each choice adds to the error to quote.
// docs/two-stages.md has the formulas.
#pragma once

#include "abic/average/averager.h"
#include "abic/average/error_sums.h"
#include "abic/average/first_results.h"

namespace abic::average {

struct BudgetLine {
  Source source;
  // One for each observable.
  Vector sds;
};

// The squares of the sources add up to those of their groups, and these to that of the error.
struct Budget {
  std::vector<BudgetLine> sources;
  // Their sources have no name.
  std::vector<BudgetLine> groups;
  // What a second stage needs to correlate this result with another.
  std::vector<Influence> influences;
};

// Every rank calls this, after the averager's average. Only the root has `sums`, the finished ones
// of the observables, and it gets the result. That is empty beyond limits::BUDGET_NUMBERS.
Budget budget_of(const runner::Ranks& ranks, Averager& averager, const FitTable& fits,
                 const ErrorSums* sums);

}  // namespace abic::average
