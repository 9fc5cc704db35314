#include "abic/covariance/synthetic.h"

#include <fmt/format.h>

#include <array>
#include <numeric>

#include "abic/core/linalg.h"
#include "abic/core/random.h"

namespace abic::covariance {
namespace {

constexpr Index ENERGY_GROUPS = 70;
// The cores at each facility in the paper's Table 1.
constexpr std::array<Index, 6> FAMILY_SIZES = {8, 3, 2, 2, 13, 5};
constexpr Index FAMILIES = FAMILY_SIZES.size();
// The paper's largest eigenvalue of Vm, and its floor. The decay in between is ours.
constexpr double LARGEST_METHOD_VARIANCE = 8.6e-5;
constexpr double LEAST_METHOD_VARIANCE = 1e-8;
constexpr double METHOD_DECAY = 0.25;

class Draws {
 public:
  explicit Draws(std::uint64_t seed) : stream_{seed, Purpose::synthetic} {}

  Eigen::ArrayXd normals(Index count) { return stream_.normals(next_++, count); }
  double between(double low, double high) {
    return low + (high - low) * stream_.uniforms(next_++, 1)[0];
  }
  // A value for each core: one that its family shares, plus one of its own.
  Eigen::ArrayXd by_family(const std::vector<Index>& family, double shared, double own) {
    const Eigen::ArrayXd of_family = shared * normals(family.back() + 1);
    return of_family(family) + own * normals(std::ssize(family));
  }

 private:
  RandomStream stream_;
  std::uint64_t next_ = 0;
};

// The experiments keep the paper's proportions, and each target is a family of its own.
std::vector<Index> families_of(const SyntheticOptions& options) {
  const Index cores = std::accumulate(FAMILY_SIZES.begin(), FAMILY_SIZES.end(), Index{0});
  std::vector<Index> families;
  Index family = 0, covered = FAMILY_SIZES[0];
  for (Index i = 0; i < options.experiments; ++i) {
    while ((2 * i + 1) * cores > 2 * covered * options.experiments) {
      covered += FAMILY_SIZES[++family];
    }
    families.push_back(family);
  }
  for (Index target = 0; target < options.targets; ++target) families.push_back(FAMILIES + target);
  return families;
}

// Later reactions matter less and are known less well.
Matrix reaction_covariance(Draws& draws, double order, const Eigen::ArrayXd& lethargy) {
  const double phase = draws.between(0, 6), length = draws.between(0.05, 0.4);
  const Eigen::ArrayXd deviation =
      0.01 * std::sqrt(order) * (0.4 * (6 * lethargy + phase).sin()).exp();
  Matrix covariance(lethargy.size(), lethargy.size());
  for (Index i = 0; i < covariance.rows(); ++i) {
    covariance.row(i) = deviation[i] * deviation * (-(lethargy - lethargy[i]).abs() / length).exp();
  }
  return covariance;
}

// A bell over the groups, which families move and stretch more than their members do.
Matrix reaction_profiles(Draws& draws, double order, const Eigen::ArrayXd& lethargy,
                         const std::vector<Index>& families) {
  const double integral = (draws.between(-1, 1) < 0 ? -0.6 : 0.6) * std::pow(order, -1.1);
  const Eigen::ArrayXd height = 1 + draws.by_family(families, 0.25, 0.04);
  const Eigen::ArrayXd peak = 0.65 + draws.by_family(families, 0.06, 0.008);
  Matrix profiles(families.size(), lethargy.size());
  for (Index core = 0; core < profiles.rows(); ++core) {
    const Eigen::ArrayXd bell = (-0.5 * ((lethargy - peak[core]) / 0.12).square()).exp();
    profiles.row(core) = integral * height[core] / bell.sum() * bell;
  }
  return profiles;
}

Matrix experiment_covariance(Draws& draws, const std::vector<Index>& families) {
  const Eigen::ArrayXd deviation = 7e-4 * (0.3 * draws.normals(std::ssize(families))).exp();
  return Matrix::NullaryExpr(deviation.size(), deviation.size(), [&](Index i, Index j) {
    const double correlation = i == j ? 1 : families[i] == families[j] ? 0.8 : 0;
    return deviation[i] * deviation[j] * correlation;
  });
}

// The strongest mode is nearly common to all cores. The next ones follow the families.
Matrix method_covariance(Draws& draws, const std::vector<Index>& families) {
  const Index size = std::ssize(families);
  Matrix covariance = LEAST_METHOD_VARIANCE * Matrix::Identity(size, size);
  // Weaker modes would vanish under the floor.
  Matrix modes(std::min<Index>(size, 30), size);
  for (Index k = 0; k < modes.rows(); ++k) {
    Vector mode = draws.by_family(families, 1, 0.6);
    if (k == 0) mode = 1 + 0.35 * mode.array();
    for (Index earlier = 0; earlier < k; ++earlier) {
      mode -= modes.row(earlier).dot(mode) * modes.row(earlier).transpose();
    }
    modes.row(k) = mode.normalized();
    const double variance = (LARGEST_METHOD_VARIANCE - LEAST_METHOD_VARIANCE) *
                            std::pow(METHOD_DECAY, static_cast<double>(k));
    covariance.noalias() += (variance * modes.row(k).transpose()) * modes.row(k);
  }
  return covariance.selfadjointView<Eigen::Lower>();
}

Vector draw_residual(Draws& draws, const Problem& problem, const std::vector<PriorBlock>& blocks) {
  const Responses& responses = problem.responses;
  const Index size = responses.experiments();
  const Matrix noise = (responses.experiment_covariance + *responses.method_covariance).dense();
  Vector residual = Cholesky::of(noise)->lower() * draws.normals(size).matrix();
  for (const PriorBlock& block : blocks) {
    const Index groups = block.values.rows();
    const Vector change = Cholesky::of(block.values)->lower() * draws.normals(groups).matrix();
    residual += problem.sensitivity.block(0, block.row, size, groups) * change;
  }
  return residual;
}

}  // namespace

Problem make_synthetic_problem(const SyntheticOptions& options) {
  Draws draws(options.seed);
  std::vector<Index> families = families_of(options);
  Problem problem;
  problem.sensitivity.resize(std::ssize(families), options.parameters);
  std::vector<PriorBlock> blocks;
  for (Index first = 0; first < options.parameters; first += ENERGY_GROUPS) {
    const Index groups = std::min(ENERGY_GROUPS, options.parameters - first);
    const auto count = static_cast<double>(groups), order = static_cast<double>(blocks.size() + 1);
    const Eigen::ArrayXd lethargy = Eigen::ArrayXd::LinSpaced(groups, 0.5, count - 0.5) / count;
    blocks.push_back({first, first, reaction_covariance(draws, order, lethargy)});
    problem.sensitivity.middleCols(first, groups) =
        reaction_profiles(draws, order, lethargy, families);
  }

  families.resize(options.experiments);
  Responses& responses = problem.responses;
  responses.experiment_names = numbered_names("synthetic core", options.experiments);
  responses.target_names = numbered_names("synthetic target", options.targets);
  for (const Index family : families) {
    responses.experiment_groups.push_back(fmt::format("family {}", family + 1));
  }
  responses.experiment_covariance = experiment_covariance(draws, families);
  responses.method_covariance = method_covariance(draws, families);
  responses.residual = draw_residual(draws, problem, blocks);
  problem.prior = std::make_shared<PriorInMemory>(std::move(blocks));
  return problem;
}

}  // namespace abic::covariance
