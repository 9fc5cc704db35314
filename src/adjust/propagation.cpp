#include "abic/adjust/propagation.h"

#include <array>
#include <cmath>

namespace abic::adjust {
namespace {

// Calls `observe` with each block on its way to a visitor.
class ObservedPrior : public covariance::Prior {
 public:
  ObservedPrior(const covariance::Prior& prior, Visitor observe)
      : prior_(prior), observe_(std::move(observe)) {}

  void for_each_block(const Visitor& visit) const override {
    prior_.for_each_block([&](const covariance::PriorBlock& block) {
      observe_(block);
      visit(block);
    });
  }

 private:
  const covariance::Prior& prior_;
  Visitor observe_;
};

// Neighbouring parameters of one reaction.
struct Run {
  Index reaction;
  Index first;
  Index size;
};

std::vector<Run> runs_of(const ReactionIndex& index, Index first, Index size) {
  std::vector<Run> runs;
  for (Index i = 0; i < size; ++i) {
    const Index reaction = index.of_parameter[first + i];
    if (runs.empty() || runs.back().reaction != reaction) runs.push_back({reaction, i, 0});
    ++runs.back().size;
  }
  return runs;
}

void add_pairs(const covariance::PriorBlock& block, const MatrixView& g, const ReactionIndex& index,
               std::map<std::pair<Index, Index>, Vector>& pairs) {
  const Index columns = block.values.cols();
  const std::vector<Run> column_runs = runs_of(index, block.column, columns);
  for (const Run& a : runs_of(index, block.row, block.values.rows())) {
    Matrix terms =
        g.middleCols(block.row + a.first, a.size) * block.values.middleRows(a.first, a.size);
    terms.array() *=
        (block.is_diagonal() ? 1.0 : 2.0) * g.middleCols(block.column, columns).array();
    for (const Run& b : column_runs) {
      const Vector variance = terms.middleCols(b.first, b.size).rowwise().sum();
      if (variance.isZero(0)) continue;
      const auto [entry, is_new] = pairs.emplace(std::minmax(a.reaction, b.reaction), variance);
      if (!is_new) entry->second += variance;
    }
  }
}

Matrix cosines(const Matrix& products, const Vector& squares) {
  const Vector scales =
      squares.unaryExpr([](double x) { return x > 0 ? 1 / std::sqrt(x) : std::nan(""); });
  return scales.head(products.rows()).asDiagonal() * products *
         scales.tail(products.cols()).asDiagonal();
}

}  // namespace

ReactionIndex::ReactionIndex(const covariance::Problem& problem)
    : has_labels(!problem.labels.zaid.empty() || !problem.labels.mt.empty()) {
  const covariance::ParameterLabels& labels = problem.labels;
  std::map<std::array<std::int64_t, 3>, Index> numbers;
  for (Index j = 0; j < problem.parameters(); ++j) {
    const auto at = [&](const auto& label) { return label.empty() ? 0 : label[j]; };
    Index reaction = j;
    if (has_labels) {
      reaction =
          numbers.try_emplace({at(labels.zaid), at(labels.isomer), at(labels.mt)}, reactions())
              .first->second;
    }
    if (reaction == reactions()) first_parameter.push_back(j);
    of_parameter.push_back(reaction);
  }
}

Propagation::Propagation(const covariance::Problem& problem)
    : index(problem), parameter_variance(Vector::Zero(problem.parameters())) {
  constexpr Index MOST_LABELLED_RUNS = 20'000;
  constexpr Index MOST_UNLABELLED_PARAMETERS = 300;
  constexpr Index MOST_PAIR_ENTRIES = 20'000'000;
  constexpr Index ENTRIES_OF_A_MAP_NODE = 12;
  const Index targets = problem.responses.targets();
  bool keeps_pairs = std::ssize(runs_of(index, 0, problem.parameters())) <=
                     (index.has_labels ? MOST_LABELLED_RUNS : MOST_UNLABELLED_PARAMETERS);

  const ObservedPrior prior(*problem.prior, [&](const covariance::PriorBlock& block) {
    if (block.is_diagonal()) {
      parameter_variance.segment(block.row, block.values.rows()) = block.values.diagonal();
    }
    if (!keeps_pairs) return;
    add_pairs(block, problem.sensitivity.bottomRows(targets), index, pair_variances);
    keeps_pairs =
        std::ssize(pair_variances) * (targets + ENTRIES_OF_A_MAP_NODE) <= MOST_PAIR_ENTRIES;
    if (!keeps_pairs) pair_variances.clear();
  });
  product = covariance::times_prior(problem.sensitivity, prior);
}

VarianceShares variance_shares(const covariance::Problem& problem, const Propagation& propagation,
                               const covariance::Projection& projection,
                               const Posterior& posterior) {
  const Index r = projection.experiments(), t = projection.targets();
  const ReactionIndex& index = propagation.index;
  const Matrix gains = projection.cross().transpose() * posterior.kernel;
  const Matrix reductions = gains * propagation.product.topRows(r);
  VarianceShares shares{Matrix::Zero(t, index.reactions()), Matrix::Zero(t, index.reactions())};
  for (Index target = 0; target < t; ++target) {
    for (Index j = 0; j < problem.parameters(); ++j) {
      const double sensitivity = problem.sensitivity(r + target, j);
      const double covariance = propagation.product(r + target, j);
      const Index reaction = index.of_parameter[j];
      shares.prior(target, reaction) += sensitivity * covariance;
      shares.posterior(target, reaction) += sensitivity * (covariance - reductions(target, j));
    }
  }
  return shares;
}

Matrix similarity_ck(const covariance::Projection& projection) {
  return cosines(projection.cross(), projection.joint.diagonal());
}

Matrix similarity_e(const covariance::Problem& problem) {
  const Matrix& rows = problem.sensitivity;
  const Index r = problem.responses.experiments();
  return cosines(rows.topRows(r) * rows.bottomRows(rows.rows() - r).transpose(),
                 rows.rowwise().squaredNorm());
}

}  // namespace abic::adjust
