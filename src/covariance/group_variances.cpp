#include "covariance/group_variances.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace abic::covariance {
namespace {

// A well determined term has this many experiments, counted by their weights, and its correlations
// with the other terms have at most this sum.
constexpr double MANY_EXPERIMENTS = 16, LARGEST_OVERLAP = 0.5;
// The scan for another basin takes steps of this ratio, and tries one that seems this much higher.
constexpr double SCAN_RATIO = 2, MARGIN = 4;

}  // namespace

std::optional<GroupVariances> GroupVariances::of(const std::vector<Term>& terms) {
  const Index r = terms.front().values.cols();
  GroupVariances made;
  made.term_of_.assign(r, 0);
  made.entries_.setZero(r);
  for (const Term& term : terms) {
    if (!term.is_diagonal()) return std::nullopt;
    const Vector diagonal = term.diagonal();
    std::vector<Index>& members = made.members_.emplace_back();
    for (Index i = 0; i < r; ++i) {
      if (diagonal[i] == 0) continue;
      if (made.entries_[i] != 0) return std::nullopt;
      members.push_back(i);
      made.term_of_[i] = std::ssize(made.members_) - 1;
      made.entries_[i] = diagonal[i];
    }
  }
  return made;
}

void GroupVariances::scale(const Vector& units) {
  entries_.array() *= Vector(units(term_of_)).array();
}

Vector GroupVariances::sums(const Vector& values) const {
  Vector sums = Vector::Zero(std::ssize(members_));
  for (Index i = 0; i < values.size(); ++i) sums[term_of_[i]] += entries_[i] * values[i];
  return sums;
}

void GroupVariances::inform(const Matrix& inverse, const Vector& z, Score& score) const {
  const Index q = std::ssize(members_);
  score.information.setZero(q, q);
  score.expected_information.setZero(q, q);
  const Eigen::RowVectorXd products = entries_.cwiseProduct(z);
  Eigen::RowVectorXd solved(z.size()), squares(z.size());
  for (Index k = 0; k < q; ++k) {
    solved.setZero();
    squares.setZero();
    for (const Index i : members_[k]) {
      solved += products[i] * inverse.row(i);
      squares += entries_[i] * inverse.row(i).cwiseAbs2();
    }
    double* const information = &score.information(k, 0);
    double* const expected = &score.expected_information(k, 0);
    for (Index j = 0; j < z.size(); ++j) {
      information[term_of_[j]] += products[j] * solved[j];
      expected[term_of_[j]] += entries_[j] * squares[j];
    }
  }
}

bool GroupVariances::are_well_determined(const Matrix& inverse) const {
  Score score;
  inform(inverse, Vector::Zero(inverse.rows()), score);
  const Matrix& expected = score.expected_information;
  const Vector counts = sums(inverse.diagonal()).cwiseAbs2().cwiseQuotient(expected.diagonal());
  return counts.minCoeff() >= MANY_EXPERIMENTS &&
         correlation_of(expected).rowwise().sum().maxCoeff() <= 1 + LARGEST_OVERLAP;
}

std::optional<Vector> GroupVariances::other_basin(const Vector& x, const Vector& precision,
                                                  const Vector& z) const {
  std::optional<Vector> best;
  double lowest = MARGIN;
  for (Index k = 0; k < x.size(); ++k) {
    const Eigen::ArrayXd entries = entries_(members_[k]);
    const Eigen::ArrayXd rates = entries * Vector(precision(members_[k])).array();
    const Eigen::ArrayXd squares = entries * Vector(z(members_[k])).array().square();
    const auto rise = [&](double value) {
      const Eigen::ArrayXd factors = 1 + (value - x[k]) * rates;
      return (factors.log() - (value - x[k]) * squares / factors).sum();
    };
    // Past the last of the experiments' own minima the objective only rises.
    const double last = x[k] + ((squares - rates) / rates.square()).maxCoeff();
    double before = HUGE_VAL, below = 0, value = 0, here = rise(0);
    while (value <= SCAN_RATIO * last) {
      const double above = std::max(1.0, SCAN_RATIO * value), after = rise(above);
      if (here < std::min({before, after, lowest}) && (x[k] < below || x[k] > above)) {
        lowest = here;
        best.emplace(x)[k] = value;
      }
      before = std::exchange(here, after);
      below = std::exchange(value, above);
      if (std::isinf(value)) break;
    }
  }
  return best;
}

}  // namespace abic::covariance
