// The robust model's prior: which errors nobody stated, and how large they may be.
//
// An unstated error is a sum of effects: one for each experiment, an offset for each group, and an
// offset common to each kind of response. Given the terms' sizes the effects are independent and
// normal, and an effect's variance is the sum of the sizes of the terms that reach it. A size is a
// variance, in units of s², the median stated variance of its kind of response.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"

namespace abic::robust {

enum class TermKind { scatter, series, group_scatter, group_offset, outlier };

// A size is zero, or else its root is log-normal with a width of 1.
struct SizePrior {
  double chance = 0;
  // Of the root.
  double median = 0;

  double mean() const;
};

SizePrior prior_of(TermKind kind);

struct Term {
  TermKind kind = TermKind::outlier;
  std::vector<Index> effects;

  // Whether it reaches all the experiments of a kind of response.
  bool is_global() const { return kind == TermKind::scatter || kind == TermKind::series; }
};

struct Effect {
  // A unit of the effect adds `loading` to the residual of each of these.
  std::vector<Index> experiments;
  double loading = 0;
};

// The experiments that measure one kind of response. Kinds share no term.
struct Kind {
  std::string name;
  // s. If it is zero, the terms add nothing.
  double scale = 0;
  // Positions among the terms and the effects. Without groups there is no series term.
  Index scatter_term = 0;
  std::optional<Index> series_term = {}, common_effect = {};
};

// The experiments of one kind that have one label.
struct Group {
  std::string name;
  Index kind = 0;
  Index scatter_term = 0, offset_term = 0, offset_effect = 0;
};

// The first r effects are the experiments' own, and the first r terms their outliers.
struct Terms {
  explicit Terms(const covariance::Responses& responses);

  Index experiments() const { return std::ssize(kind_of); }
  Index offsets() const { return std::ssize(effects) - experiments(); }
  const std::vector<Index>& members(const Group& group) const {
    return effects[group.offset_effect].experiments;
  }
  std::optional<Index> find_kind(const std::string& name) const;
  std::optional<Index> find_group(Index kind, const std::string& name) const;

  Vector effect_variances(const Vector& sizes) const;
  // What the terms add to Vm at these sizes, and its diagonal.
  Matrix covariance_at(const Vector& sizes) const;
  Vector variances_at(const Vector& sizes) const;
  // With Z the matrix that turns effects into errors of the experiments: rows Z, and Z columns.
  Matrix on_effects(const MatrixView& rows) const;
  Matrix on_experiments(const MatrixView& columns) const;

  std::vector<Effect> effects;
  std::vector<Term> terms;
  std::vector<Kind> kinds;
  std::vector<Group> groups;
  // For each experiment, its position in `kinds`.
  std::vector<Index> kind_of;
};

// The common offset's sd, as a share of that which the series term gives each group.
inline constexpr double COMMON_SHARE = 0.5;

}  // namespace abic::robust
