// Which candidates get a turn in the next round of the search, and with which starts.
#pragma once

#include "abic/average/starts.h"

namespace abic::average {

class SearchPlan {
 public:
  // All three must outlive the plan. The table is filled as the rounds go.
  SearchPlan(const CandidateFitter& fitter, const FitTable& fits);

  // Takes note of a turn's record.
  void note(Index row, std::span<const double> record);
  // The turns of the next round, in the order of their rows. None ends the search.
  std::vector<Turn> next_round();

  // Whether the candidate could carry weight, as of the last next_round().
  bool is_hopeful(Index row) const { return states_[row].is_hopeful; }

 private:
  struct State {
    // No minimum of the candidate has a lower χ² than this, to judge by the ranges within its own.
    float least_chi2 = 0;
    std::int16_t nonlinear = 0;
    // The rounds that last gave it news, and in which it last took donors.
    std::int8_t news_round = 0;
    std::int8_t donors_round = 0;
    bool is_flat = false;
    bool is_hopeful = true;
    // Whether it has had a turn while hopeful, and random starts.
    bool has_hoped = false;
    bool has_drawn = false;
    // Whether it, or a range within it, is yet to have its random starts.
    bool is_waiting = false;
  };

  // The rows of one variant of a model, one for each range.
  struct Family {
    Index first = 0;
    // The row with the best score, and the round since which it is that.
    Index leader = -1;
    int leader_round = 0;
    // The family of the largest model nearby whose parameters are among this one's.
    Index smaller = -1;
  };

  // The ranges next to one, by their rows.
  struct Neighbours {
    std::vector<Index> inner;
    std::vector<Index> outer;
  };

  // A candidate's scores by BAIC, by BPIC and for the tempered weights, without the corrections.
  using Scores = Eigen::Array3d;

  void find_families();
  void find_leaders();
  void plan_family(const Family& family, std::vector<Turn>& turns);
  void plan_row(Index row, const Family& family, const Neighbours& neighbours,
                std::vector<Turn>& turns);
  void bound_by_inner_ranges(Index row, const Neighbours& neighbours);
  std::vector<Index> donors_of(Index row, const Family& family, const Neighbours& neighbours) const;
  Index draws_of(Index row) const;
  Scores scores_at(Index row, double chi2) const;
  bool is_poor(Index row) const;
  bool has_failed(Index row) const { return fits_.failure(row) != Failure::none; }
  const FitModel& model_of(Index row) const { return analysis_.models[candidates_[row].model]; }

  const Analysis& analysis_;
  const std::vector<Candidate>& candidates_;
  const FitTable& fits_;
  // The degrees of freedom of the covariance, if its being an estimate raises χ². Otherwise zero.
  double freedom_ = 0;
  std::vector<State> states_;
  // Empty if all formulas are linear.
  std::vector<Family> families_;
  // The round in progress, from 0.
  int round_ = 0;
  Scores lowest_scores_;
  // A candidate with a lower score by BAIC has a fair share of the weight.
  double heavy_score_ = 0;
  // The rows that lead the best few families, from the best down.
  std::vector<Index> front_runners_;
  // The random starts of a poor fit that nothing else vouches for.
  Index thorough_draws_ = 0;
};

}  // namespace abic::average
