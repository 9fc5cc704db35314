// Inputs: the numbers with errors that a job has beside its points, which are constants and values
// of variables. Together they are u = mean + F z, for independent standard normal z.
//
// Each z is one more parameter of every fit, and its distribution one more measurement. So it adds
// to χ², and to neither k nor the degrees of freedom. Where the points are correlated with the
// inputs, they are fitted given z: their model is f - B z, with B = Cov(y, z), and their covariance
// loses B B'. docs/two-stages.md has more.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::average {

// Where a part of an error comes from: a line of the budget.
struct Source {
  // "data", "constant", "prior" or "result", a variable's name, or a kind of choice.
  std::string group;
  std::string name;

  bool operator<(const Source& other) const {
    return std::tie(group, name) < std::tie(other.group, other.name);
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(group, name);
  }
};

inline constexpr const char* RESULT_GROUP = "result";

// One source for several that are correlated, since their parts cannot be told apart.
Source joined(const std::vector<Source>& sources);

struct Input {
  // That of a constant, or as in "a of e1".
  std::string name;
  double mean = 0;
  double sd = 0;
  Source source = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, mean, sd, source);
  }
};

// How the z of one input moves one variable at each point, or the model's value there.
struct Shift {
  static constexpr Index OF_VALUE = -1;

  Index variable = 0;
  Index input = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(variable, input);
  }
};

struct Inputs {
  std::vector<Input> all;
  // F, which is lower triangular. An input that follows from earlier ones has a column of zeros.
  Matrix factor;
  std::vector<Shift> shifts;
  // For each shift, a row with its size at each point.
  Matrix loadings;
  // One for each point. It is empty if the points are known by their series.
  std::vector<Source> point_sources;
  // Those of the data behind the results that the points come from.
  std::vector<std::string> checksums;

  Index size() const { return std::ssize(all); }
  // The coordinates of all the points, above the loadings. At these a formula is the points' model,
  // whereas at plain coordinates it is the function of exact variables.
  Matrix with_loadings(const Matrix& coordinates) const;
  // B', with an input to a row.
  Matrix covariance_with_points(Index points) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(all, factor, shifts, loadings, point_sources, checksums);
  }
};

// Priors of one model that are correlated with each other, or just one from a first result.
struct PriorBlock {
  std::vector<std::string> parameters;
  Matrix correlation;
  Source source;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(parameters, correlation, source);
  }
};

// The lower triangular L with L L' = correlation. A row that follows from those above it has a zero
// on the diagonal, and NaN if it contradicts them.
Matrix semidefinite_factor(const Matrix& correlation);

}  // namespace abic::average
