#include "abic/average/cross_checks.h"

#include <algorithm>
#include <map>

#include "abic/average/candidate_fitter.h"
#include "abic/core/weights.h"

namespace abic::average {
namespace {

constexpr std::size_t MOST_ALTERNATIVES = 200;
constexpr Index BINS = 40;
// The histogram reaches this many systematic errors to either side of the average.
constexpr double REACH = 4;

double score_of(double weight) {
  return -2 * std::log(weight);
}

// The rows of the fits that did not fail, in groups that keep the same points.
std::vector<std::vector<Index>> rows_by_points(const Analysis& analysis, const Points& points,
                                               const FitTable& fits) {
  std::map<KeptPoints, std::size_t> positions;
  std::vector<std::vector<Index>> groups;
  Index first = 0;
  for (const FitModel& model : analysis.models) {
    const Index ranges = model.ranges(), end = first + model.variants() * ranges;
    for (Index range = 0; range < ranges; ++range) {
      KeptPoints kept(model, model.bounds_of(range), points);
      std::ranges::sort(kept.parts);
      const auto [found, is_new] = positions.emplace(std::move(kept), groups.size());
      if (is_new) groups.emplace_back();
      for (Index row = first + range; row < end; row += ranges) {
        if (fits.failure(row) == Failure::none) groups[found->second].push_back(row);
      }
    }
    first = end;
  }
  return groups;
}

Matrix edges_around(const std::vector<Average>& averages) {
  Matrix edges(averages.size(), BINS + 1);
  for (Index i = 0; i < edges.rows(); ++i) {
    const Average& average = averages[i];
    const double spread = std::max(average.systematic, average.total() / 100);
    edges.row(i).setLinSpaced(average.mean - REACH * spread, average.mean + REACH * spread);
  }
  return edges;
}

void add_to_histogram(const FitTable& fits, Index row, double weight, const Matrix& edges,
                      Matrix& histogram) {
  for (Index i = 0; i < edges.rows(); ++i) {
    const double bin = BINS * (fits.mean(row, i) - edges(i, 0)) / (edges(i, BINS) - edges(i, 0));
    if (bin >= 0 && bin < BINS) histogram(i, static_cast<Index>(bin)) += weight;
  }
}

}  // namespace

EvidenceWeighting weigh_by_evidence(const Analysis& analysis, const Points& points,
                                    const FitTable& fits, const Vector& weights) {
  EvidenceWeighting result = {Vector::Zero(fits.size()), {}};
  for (const std::vector<Index>& rows : rows_by_points(analysis, points, fits)) {
    const double total = weights(rows).sum();
    if (total == 0) continue;
    const Vector log_evidence = fits.values(rows, Index{FitTable::LOG_EVIDENCE});
    // A fit with a flat prior has no evidence.
    if (log_evidence.hasNaN()) {
      return {Vector::Constant(fits.size(), NAN),
              std::vector<Average>(analysis.observables.size(), {NAN, NAN, NAN})};
    }
    const Vector probabilities = fits.probabilities(rows);
    const Vector scores = -2 * (log_evidence.array() + probabilities.array().log());
    result.weights(rows) = total * model_weights(scores);
  }
  RunningAverage running(std::ssize(analysis.observables));
  for (Index row = 0; row < fits.size(); ++row) {
    running.add(score_of(result.weights[row]), fits.estimates(row));
  }
  result.observables = running.averages();
  return result;
}

VariationSplit split_by_variation(const Analysis& analysis, const FitTable& fits,
                                  const Vector& weights, const std::vector<Average>& averages) {
  VariationSplit split = {edges_around(averages), {}};
  std::vector<AlternativeShare>& shares = split.alternatives;
  std::vector<RunningAverage> running;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> positions;
  for (const FitModel& model : analysis.models) {
    for (const auto& [term, alternatives] : model.variations) {
      for (const NamedFormula& alternative : alternatives) {
        if (shares.size() == MOST_ALTERNATIVES) break;
        if (!positions.try_emplace({term, alternative.name}, shares.size()).second) continue;
        shares.push_back({term, alternative.name, 0, {}, Matrix::Zero(split.edges.rows(), BINS)});
        running.emplace_back(split.edges.rows());
      }
    }
  }
  if (shares.empty()) return split;

  Index row = 0;
  for (const Candidate& candidate : analysis.candidates()) {
    const FitModel& model = analysis.models[candidate.model];
    const std::vector<const Alternative*> chosen = model.alternatives_of(candidate.variant);
    for (std::size_t i = 0; i < chosen.size() && weights[row] > 0; ++i) {
      const auto found = positions.find({model.variations[i].term, chosen[i]->name});
      if (found == positions.end()) continue;
      shares[found->second].weight += weights[row];
      running[found->second].add(score_of(weights[row]), fits.estimates(row));
      add_to_histogram(fits, row, weights[row], split.edges, shares[found->second].histogram);
    }
    ++row;
  }
  for (std::size_t i = 0; i < shares.size(); ++i) shares[i].observables = running[i].averages();
  return split;
}

}  // namespace abic::average
