// The minima that the search has found so far, of which every rank has a copy.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::average {

// Each minimum is an entry of numbers: the count k of its parameters, its χ² + χ²_prior, and then
// the parameters. Entries are only added, so a round of the search can read those of the last while
// its own come in.
class Minima {
 public:
  // Where an entry begins.
  using Position = Index;
  static constexpr Position NONE = -1;

  // A candidate's best minimum; one that is nearly as low but gives other estimates; and the one
  // with the largest evidence, if it is neither.
  struct OfCandidate {
    Position best = NONE;
    Position rival = NONE;
    Position likeliest = NONE;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(best, rival, likeliest);
    }
  };

  static Index entry_size(Index parameters) { return parameters + 2; }
  static void write_entry(double objective, const Vector& parameters, std::span<double> entry) {
    entry[0] = static_cast<double>(parameters.size());
    entry[1] = objective;
    Vector::Map(entry.data() + 2, parameters.size()) = parameters;
  }

  explicit Minima(Index candidates = 0) : candidates_(candidates) {}

  // `entry` may go on beyond its end. An entry that begins with NaN stands for no minimum.
  Position add(std::span<const double> entry) {
    if (std::isnan(entry[0])) return NONE;
    const Position position = std::ssize(numbers_);
    numbers_.insert(numbers_.end(), entry.begin(),
                    entry.begin() + entry_size(static_cast<Index>(entry[0])));
    return position;
  }
  double objective(Position position) const { return numbers_[position + 1]; }
  Vector parameters(Position position) const {
    return Vector::Map(numbers_.data() + position + 2, static_cast<Index>(numbers_[position]));
  }

  OfCandidate& operator[](Index row) { return candidates_[row]; }
  const OfCandidate& operator[](Index row) const { return candidates_[row]; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(candidates_, numbers_);
  }

 private:
  std::vector<OfCandidate> candidates_;
  std::vector<double> numbers_;
};

}  // namespace abic::average
