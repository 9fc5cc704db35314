#include "abic/average/search.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "abic/average/pass.h"
#include "abic/average/search_plan.h"
#include "abic/runner/share.h"

namespace abic::average {
namespace {

class Search {
 public:
  Search(const runner::Ranks& ranks, CandidateFitter& fitter)
      : ranks_(ranks), fitter_(fitter), layout_(fitter.analysis()) {
    const Analysis& analysis = fitter.analysis();
    const Index candidates = std::ssize(fitter.candidates());
    found_.minima = Minima(candidates);
    if (!ranks.is_root()) return;
    found_.fits.values.resize(candidates, FitTable::columns_for(std::ssize(analysis.observables)));
    found_.fits.probabilities = analysis.probabilities(fitter.candidates());
    plan_.emplace(fitter, found_.fits);
  }

  SearchResult run() && {
    run_round("candidates", std::ssize(fitter_.candidates()), [](Index row) { return Turn{row}; });
    while (true) {
      std::vector<Turn> turns;
      if (plan_) turns = plan_->next_round();
      runner::share(ranks_, turns);
      if (turns.empty()) break;
      run_round("further searches", std::ssize(turns),
                [&](Index i) -> const Turn& { return turns[i]; });
    }
    if (plan_) name_the_hopeless();
    return std::move(found_);
  }

 private:
  void run_round(const char* unit, Index count, const auto& turn_at) {
    const auto describe = [&](Index i, std::span<double> record) {
      take_turn(turn_at(i), found_.minima, fitter_, layout_, record);
    };
    const auto take = [&](Index i, std::span<const double> record) {
      accept(turn_at(i).row, record);
    };
    run_pass(ranks_, {unit, count, layout_.size(), describe, take});
    // Until now the root, like the other ranks, had to see the minima of the last round.
    for (const auto& [row, minima] : std::exchange(news_, {})) found_.minima[row] = minima;
    runner::share(ranks_, found_.minima);
  }

  void accept(Index row, std::span<const double> record) {
    plan_->note(row, record);
    if (record[TurnRecord::HAS_ROW] != 0) {
      std::ranges::copy(layout_.row(record), &found_.fits.values(row, 0));
    }
    const Minima::Position likeliest = found_.minima.add(layout_.likeliest(record));
    if (record[TurnRecord::HAS_NEWS] == 0) {
      // Only its own turn reads this one, so it need not wait for the round's end.
      found_.minima[row].likeliest = likeliest;
      return;
    }
    const Minima::OfCandidate minima = {found_.minima.add(layout_.best(record)),
                                        found_.minima.add(layout_.rival(record)), likeliest};
    news_.emplace_back(row, minima);
    found_.rivals.erase(row);
    if (minima.rival == Minima::NONE) return;
    found_.rivals[row] = {record[TurnRecord::RIVAL_SHARE],
                          static_cast<Index>(record[TurnRecord::RIVAL_OBSERVABLE]),
                          record[TurnRecord::RIVAL_VALUE], record[TurnRecord::RIVAL_IS_LOWER] != 0};
  }

  void name_the_hopeless() {
    FitTable& fits = found_.fits;
    for (Index row = 0; row < fits.size(); ++row) {
      if (fits.failure(row) != Failure::no_convergence || plan_->is_hopeful(row)) continue;
      fits.values(row, FitTable::FAILURE) = static_cast<double>(Failure::hopeless);
    }
  }

  const runner::Ranks& ranks_;
  CandidateFitter& fitter_;
  TurnRecord layout_;
  SearchResult found_;
  // These two are the root's.
  std::optional<SearchPlan> plan_;
  std::vector<std::pair<Index, Minima::OfCandidate>> news_;
};

}  // namespace

SearchResult search_for_minima(const runner::Ranks& ranks, CandidateFitter& fitter) {
  SearchResult result;
  ranks.together([&] { result = Search(ranks, fitter).run(); });
  return result;
}

}  // namespace abic::average
