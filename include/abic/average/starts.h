// One candidate's turn in the search for minima: the starts that it tries, and what comes of them.
#pragma once

#include "abic/average/candidate_fitter.h"
#include "abic/average/minima.h"

namespace abic::average {

struct Turn {
  Index row = 0;
  // Whether the candidate could carry weight. If not, a slow descent is given up.
  bool is_hopeful = false;
  // Whether to start from the job's `start` and from the prior means.
  bool starts_afresh = true;
  // Whether each further minimum that the random starts find earns more of them.
  bool persists = false;
  // The χ² above which the candidate could carry no weight.
  double hopeless_chi2 = 0;
  // Candidates whose minima are starts, with the parameters matched by name.
  std::vector<Index> donors = {};
  // The number of random starts.
  Index draws = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(row, is_hopeful, hopeless_chi2, starts_afresh, donors, draws, persists);
  }
};

// The layout of a turn's record: these fields, a row of a FitTable, and the entries for a
// Minima::OfCandidate.
class TurnRecord {
 public:
  enum Field : Index {
    // Whether the row is filled. If not, the one from an earlier turn stands.
    HAS_ROW,
    // Whether the best minimum or its rival is new.
    HAS_NEWS,
    // The number of parameters that do not enter linearly.
    NONLINEAR,
    // Whether the formula does not change at all with some parameter, at the best minimum.
    IS_FLAT,
    // The members of a Rival.
    RIVAL_SHARE,
    RIVAL_OBSERVABLE,
    RIVAL_VALUE,
    RIVAL_IS_LOWER,
    FIELDS
  };

  explicit TurnRecord(const Analysis& analysis);

  std::size_t size() const { return FIELDS + row_size_ + 3 * entry_size_; }
  auto row(auto record) const { return record.subspan(FIELDS, row_size_); }
  auto best(auto record) const { return record.subspan(FIELDS + row_size_, entry_size_); }
  auto rival(auto record) const { return record.last(2 * entry_size_).first(entry_size_); }
  auto likeliest(auto record) const { return record.last(entry_size_); }

 private:
  Index row_size_;
  Index entry_size_ = 0;
};

// Tries the turn's starts. The record depends on nothing but the turn and the minima so far.
void take_turn(const Turn& turn, const Minima& minima, CandidateFitter& fitter,
               const TurnRecord& layout, std::span<double> record);

}  // namespace abic::average
