// The adjustment problem: r experiments, t targets and n parameters.
//
// The paper's symbols that stand as names in this part:
//   G, g  sensitivities of experiments and targets    M   the parameters' prior covariance
//   Ve    the experiments' covariance                 Vm  the method's covariance
//   A     G M G' + Ve                                 Vt  A + Vm
//   c     G M g'                                      d   the residual
//   θ     a model's q hyperparameters                 L   ln|Vt| + d'Vt⁻¹d + r ln 2π
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abic/core/block_diagonal.h"
#include "abic/core/origin.h"

namespace abic::covariance {

// A square on M's diagonal, or a rectangle above it that also stands for its mirror image.
struct PriorBlock {
  Index row = 0;
  Index column = 0;
  Matrix values;

  bool is_diagonal() const { return row == column; }
};

// M, one block at a time, since a whole library does not fit in memory. Blocks do not overlap,
// and what none covers is zero.
class Prior {
 public:
  using Visitor = std::function<void(const PriorBlock&)>;

  virtual ~Prior() = default;
  virtual void for_each_block(const Visitor& visit) const = 0;
};

class PriorInMemory : public Prior {
 public:
  explicit PriorInMemory(std::vector<PriorBlock> blocks) : blocks_(std::move(blocks)) {}

  void for_each_block(const Visitor& visit) const override {
    for (const PriorBlock& block : blocks_) visit(block);
  }

 private:
  std::vector<PriorBlock> blocks_;
};

// The place of one of a problem's arrays, as in "problem.h5: /residual".
std::string array_place(const Origin& problem, const std::string& path);

// All that is known of the experiments and targets without reference to the parameters.
struct Responses {
  // The names are always there; the groups may be empty.
  std::vector<std::string> experiment_names;
  std::vector<std::string> experiment_groups;
  std::vector<std::string> target_names;
  BlockDiagonal experiment_covariance;
  std::optional<BlockDiagonal> method_covariance;
  std::map<std::string, BlockDiagonal> matrices;
  std::optional<Vector> residual;
  // The targets' own values, such as k-eff; NaN where one is not known.
  std::optional<Vector> target_calculated = {};
  // The problem's file, or where a job gives its arrays. The keys are the problem file's paths.
  Origin origin = {};
  // The rest may be empty. The group of experiments whose method error each target shares; the name
  // is empty for a target with none.
  std::vector<std::string> target_groups = {};
  // The stated sd of each target's calculation, relative as Vm is; NaN where none is stated.
  Vector target_method_sd = {};
  // What each response is, such as "k-eff", "ratio" or "reactivity". A problem has both lists or
  // neither, and with neither its responses are all of one kind.
  std::vector<std::string> experiment_kinds = {};
  std::vector<std::string> target_kinds = {};

  Index experiments() const { return std::ssize(experiment_names); }
  Index targets() const { return std::ssize(target_names); }
  std::string place_of(const std::string& path) const { return array_place(origin, path); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(experiment_names, experiment_groups, target_names, experiment_covariance,
            method_covariance, matrices, residual, target_calculated, origin, target_groups,
            target_method_sd, experiment_kinds, target_kinds);
  }
};

// What the parameters are. Each list is empty, or has an entry for each parameter. Groups count
// from 1 at the lowest energy.
struct ParameterLabels {
  std::vector<std::int64_t> zaid, isomer, mt, group;
  // The groups' edges in eV, rising.
  Vector group_boundaries;
  std::vector<std::string> names = {};
  // 1 for a reaction that has no covariance, and was given the import's missing_sd. Such a reaction
  // is one parameter, with the group 0.
  std::vector<std::int64_t> is_assumed = {};
};

struct Provenance;

struct Problem {
  // The rows of G, and below them those of g.
  Matrix sensitivity;
  std::shared_ptr<const Prior> prior;
  Responses responses;
  ParameterLabels labels;
  // What the import recorded, or null.
  std::shared_ptr<const Provenance> provenance = {};

  Index parameters() const { return sensitivity.cols(); }
};

// "<kind> 1", "<kind> 2" and so on, for what the user has not named.
std::vector<std::string> numbered_names(const std::string& kind, Index count);

}  // namespace abic::covariance
