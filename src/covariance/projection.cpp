#include "abic/covariance/projection.h"

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/covariance/checks.h"
#include "abic/covariance/low_rank.h"
#include "abic/covariance/planned.h"
#include "abic/covariance/prior_product.h"
#include "abic/covariance/rounding.h"

namespace abic::covariance {
namespace {

constexpr const char* NARROW_THE_PRIOR =
    "check the units, or narrow the prior: 1e12 times the experiments' variance is already flat";

[[noreturn]] void refuse_base(const Projection& projection, const Vector& magnitudes) {
  const Responses& responses = projection.responses;
  // If Ve is sound and A is within rounding of a definite matrix, only M's size is to blame.
  const Matrix noise = responses.experiment_covariance.dense();
  const std::optional<Cholesky> noise_factor = Cholesky::of(noise);
  const Matrix raised = projection.base() + Matrix(1e-10 * magnitudes.asDiagonal());
  if (noise_factor && Cholesky::of(raised) &&
      EPSILON * noise.diagonal().dot(noise_factor->inverse_diagonal()) < REFUSED_ROUNDING / 2) {
    throw InputError(
        "the prior is too wide: G M G' is up to {:.1g} times Ve, which is lost in its rounding; {}",
        magnitudes.cwiseQuotient(noise.diagonal()).maxCoeff(), NARROW_THE_PRIOR);
  }
  const Spectrum spectrum = spectrum_of(projection.base());
  Index culprit = 0;
  spectrum.vectors.row(noise.rows() - 1).cwiseAbs().maxCoeff(&culprit);
  throw InputError(
      "G M G' + Ve is not positive definite: its eigenvalues run from {:.3g} to {:.3g}, and the "
      "lowest is mostly that of \"{}\". Look for a repeated experiment with no uncertainty of its "
      "own or for an impossible correlation, or set the job key \"floor\"",
      spectrum.values.minCoeff(), spectrum.values.maxCoeff(), responses.experiment_names[culprit]);
}

// An adjusted sd is of the order of the experiment's own, and has an error of EPSILON times the
// prior's. An experiment that is stated to be exact is taken at its word.
void require_resolved_noise(const Responses& responses, const Vector& magnitudes) {
  Vector noise = responses.experiment_covariance.diagonal();
  if (responses.method_covariance) noise += responses.method_covariance->diagonal();
  for (Index i = 0; i < noise.size(); ++i) {
    if (noise[i] <= 0 || magnitudes[i] <= WIDEST_RATIO * WIDEST_RATIO * noise[i]) continue;
    throw InputError(
        "the prior is too wide: it gives \"{}\" {:.1g} times the variance of Ve + Vm, which is "
        "lost in its rounding; {}",
        responses.experiment_names[i], magnitudes[i] / noise[i], NARROW_THE_PRIOR);
  }
}

// The variance left once the experiments are known is least with no method error.
void require_target_variances(const Projection& projection, const RefinedRegression& targets) {
  const Vector prior = projection.prior_variance();
  for (Index target = 0; target < prior.size(); ++target) {
    const std::string& name = projection.responses.target_names[target];
    const double left = targets.remaining(target, target);
    if (prior[target] < 0 || left < 0) {
      throw InputError(
          "the variance of the target \"{}\" is negative {} the adjustment, {:.3g}, so M or Ve is "
          "indefinite where it matters; the job key \"floor\" raises their eigenvalues",
          name, prior[target] < 0 ? "before" : "after", prior[target] < 0 ? prior[target] : left);
    }
    if (targets.rounding[target] > REFUSED_ROUNDING * left) {
      throw InputError(
          "the variance of the target \"{}\" is lost in the rounding of M's entries, which are "
          "too large and too nearly singular; {}",
          name, NARROW_THE_PRIOR);
    }
  }
}

// Factors A and regresses the targets by the plain formulas, and tells whether they are accurate.
// Entry (i, j) of the joint covariance has an error of about EPSILON √(magnitude_i magnitude_j).
bool factor_plainly(Projection& projection, const Vector& magnitudes) {
  const Index r = projection.experiments(), t = projection.targets();
  std::optional<Cholesky> factor = Cholesky::of(projection.base());
  if (!factor) return false;
  projection.base_factor = std::move(*factor);
  const Factor& base = projection.base_factor;
  projection.base_precision = base.inverse_diagonal();
  Regression& targets = projection.targets_given_base;
  targets.loadings = base.whiten(projection.cross()).transpose();
  targets.remaining = projection.joint.bottomRightCorner(t, t);
  targets.remaining.noalias() -= targets.loadings * targets.loadings.transpose();
  const Matrix gain = base.unwhitened_rows(targets.loadings);

  const double base_error = EPSILON * magnitudes.head(r).dot(projection.base_precision);
  const Vector errors = EPSILON * (magnitudes.tail(t) + gain.cwiseAbs2() * magnitudes.head(r));
  return base_error <= NEGLIGIBLE_ROUNDING &&
         (errors.array() <= NEGLIGIBLE_ROUNDING * targets.remaining.diagonal().array()).all();
}

void factor_by_refinement(Projection& projection, const ScaledProblem& scaled,
                          const Vector& magnitudes) {
  std::optional<Cholesky> factor = refined_base_factor(scaled, projection.base());
  if (!factor) refuse_base(projection, magnitudes.head(projection.experiments()));
  const RefinedRegression targets =
      regress(scaled, *factor, scaled.problem.sensitivity.bottomRows(projection.targets()));
  require_target_variances(projection, targets);
  projection.base_factor = std::move(*factor);
  projection.base_precision = projection.base_factor.inverse_diagonal();
  projection.targets_given_base = {targets.loadings, targets.remaining};
  projection.is_refined = true;
}

Responses restricted(Responses responses, const std::vector<Index>& used) {
  const auto pick = [&](std::vector<std::string>& names) {
    if (names.empty()) return;
    std::vector<std::string> picked;
    picked.reserve(used.size());
    for (const Index i : used) picked.push_back(names[i]);
    names = std::move(picked);
  };
  const auto cut = [&](BlockDiagonal& matrix) { matrix = matrix.among(used); };
  pick(responses.experiment_names);
  pick(responses.experiment_groups);
  pick(responses.experiment_kinds);
  if (responses.residual) responses.residual = (*responses.residual)(used).eval();
  cut(responses.experiment_covariance);
  if (responses.method_covariance) cut(*responses.method_covariance);
  for (auto& [name, matrix] : responses.matrices) cut(matrix);
  return responses;
}

void check_stated_method(Responses& responses) {
  if (std::optional<BlockDiagonal>& stated = responses.method_covariance) {
    stated = with_place(responses.place_of("method_covariance"),
                        [&] { return without_negative_eigenvalues(std::move(*stated)); });
  }
}

Projection with_low_rank(Responses responses, LowRank form, LowRankFactor base) {
  Projection projection{{}, std::move(responses)};
  LowRankFactor::Regressed targets = base.regression_of(form.targets);
  projection.targets_given_base = {std::move(targets.loadings),
                                   targets.root.transpose() * targets.root};
  projection.base_factor = Factor(std::move(base));
  projection.base_precision = projection.base_factor.inverse_diagonal();
  projection.low_rank = std::make_shared<LowRank>(std::move(form));
  return projection;
}

// Blocks that hold every Ve + Vm(θ) of these models.
BlockDiagonal widest_noise(const Responses& responses, const std::vector<ModelSpec>& models) {
  std::vector<BlockDiagonal::Weighted> parts = {{1, responses.experiment_covariance}};
  if (responses.method_covariance) parts.push_back({1, *responses.method_covariance});
  for (const auto& named : responses.matrices) {
    const auto is_using = [&](const ModelSpec& model) {
      return std::ranges::count(model.matrices, named.first) > 0 || model.plus == named.first;
    };
    if (std::ranges::any_of(models, is_using)) parts.push_back({1, named.second});
  }
  return BlockDiagonal::sum(Vector::Zero(responses.experiments()), parts,
                            LowRankFactor::PANEL_ROWS);
}

// The low-rank form starts from Ve⁻¹, so its errors grow with all that is large beside Ve.
double low_rank_rounding(const ScaledProblem& scaled) {
  const Responses& responses = scaled.problem.responses;
  const std::optional<Vector> precision = responses.experiment_covariance.inverse_diagonal();
  if (!precision) return HUGE_VAL;
  Vector sizes = scaled.magnitudes(scaled.problem.sensitivity.topRows(responses.experiments())) +
                 responses.experiment_covariance.diagonal();
  if (responses.residual) sizes += known_residual(responses).cwiseAbs2();
  return EPSILON * sizes.dot(*precision);
}

}  // namespace

Matrix Projection::base() const {
  Matrix sum = joint.topLeftCorner(experiments(), experiments());
  responses.experiment_covariance.add_to(sum);
  return sum;
}

Matrix Projection::cross() const {
  if (!low_rank) return joint.topRightCorner(experiments(), targets());
  return low_rank->experiments *
         Matrix(low_rank->coordinates->covariance * low_rank->targets.transpose());
}

Vector Projection::data_variance() const {
  if (!low_rank) return joint.diagonal().head(experiments());
  return variances_of(low_rank->experiments, low_rank->coordinates->covariance);
}

Vector Projection::prior_variance() const {
  if (!low_rank) return joint.diagonal().tail(targets());
  const Matrix& rows = low_rank->targets;
  return Matrix(rows * low_rank->coordinates->covariance).cwiseProduct(rows).rowwise().sum();
}

Projection project(const ScaledProblem& scaled, const Matrix& product) {
  const Problem& problem = scaled.problem;
  Projection projection{symmetric_product(product, problem.sensitivity), problem.responses};
  const Index r = projection.experiments();
  Vector magnitudes = scaled.magnitudes(problem.sensitivity);
  if (!projection.joint.allFinite() || !magnitudes.allFinite()) {
    throw InputError("G M G' overflows; check the units");
  }
  magnitudes = magnitudes.cwiseMax(projection.joint.diagonal());
  magnitudes.head(r) += problem.responses.experiment_covariance.diagonal();
  require_resolved_noise(problem.responses, magnitudes);
  if (!factor_plainly(projection, magnitudes)) factor_by_refinement(projection, scaled, magnitudes);
  check_stated_method(projection.responses);
  return projection;
}

Projection project(const Problem& problem) {
  Vector parameter_variance;
  const Matrix product = times_prior(problem.sensitivity, *problem.prior, &parameter_variance);
  return project({problem, parameter_variance}, product);
}

bool may_have_low_rank(Index experiments, Index parameters, const std::vector<ModelSpec>& models) {
  // Below this the dense form takes milliseconds.
  constexpr Index FEWEST_EXPERIMENTS = 256;
  const auto needs_dense = [](const ModelSpec& model) {
    const bool needs_spectrum = model.kind == ModelKind::eigen || !model.nugget;
    const bool has_doubts = !model.prior_factors.empty() || model.group_correlation;
    return needs_spectrum || has_doubts;
  };
  return experiments >= FEWEST_EXPERIMENTS && parameters < experiments &&
         std::ranges::none_of(models, needs_dense);
}

std::optional<Projection> low_rank_projection(const ScaledProblem& scaled,
                                              const std::vector<ModelSpec>& models) {
  const Problem& problem = scaled.problem;
  const Index r = problem.responses.experiments();
  if (!may_have_low_rank(r, problem.parameters(), models)) return std::nullopt;
  // Half the operations of a dense factor.
  const double affordable = std::pow(r, 3) / 6;
  const BlockDiagonal widest = widest_noise(problem.responses, models);
  if (LowRankFactor::operations(widest, SparseRows(r, 0)) > affordable) return std::nullopt;
  const double rounding = low_rank_rounding(scaled);
  if (!(rounding <= NEGLIGIBLE_BOUND)) return std::nullopt;
  std::optional<Coordinates> coordinates = Coordinates::of(*problem.prior, problem.parameters());
  if (!coordinates) return std::nullopt;

  const SparseRows& parameters = coordinates->parameters;
  LowRank form{{},
               sparse_product(problem.sensitivity.topRows(r), parameters),
               problem.sensitivity.bottomRows(problem.responses.targets()) * parameters,
               rounding};
  if (LowRankFactor::operations(widest, form.experiments) > affordable) return std::nullopt;
  form.coordinates = std::make_shared<Coordinates>(std::move(*coordinates));
  std::optional<LowRankFactor> base = LowRankFactor::of(
      BlockDiagonal::sum(Vector::Zero(r), {{1, problem.responses.experiment_covariance}},
                         LowRankFactor::PANEL_ROWS),
      form.experiments, form.coordinates);
  if (!base) return std::nullopt;
  Projection projection = with_low_rank(problem.responses, std::move(form), std::move(*base));
  if (!projection.prior_variance().allFinite()) return std::nullopt;
  check_stated_method(projection.responses);
  return projection;
}

Problem problem_at(const Problem& problem, const Projection& projection, const Model& model,
                   const Vector& theta) {
  Problem changed = problem;
  changed.responses.experiment_covariance =
      experiment_covariance_at(model.doubts, problem.responses, theta);
  if (!model.doubts.factors.empty()) {
    const PriorParts& parts = projection.prior_parts.at(model.name);
    changed.prior =
        scaled_prior(problem.prior, parameter_scales(model.doubts, parts, theta).transpose());
  }
  return changed;
}

Projection restricted(const Projection& projection, const std::vector<Index>& used) {
  if (std::ssize(used) == projection.experiments()) return projection;
  if (projection.low_rank) {
    LowRank form = *projection.low_rank;
    form.experiments = rows_among(form.experiments, used);
    return with_low_rank(restricted(projection.responses, used), std::move(form),
                         projection.base_factor.low_rank()->among(used));
  }
  std::vector<Index> kept = used;
  for (Index j = 0; j < projection.targets(); ++j) kept.push_back(projection.experiments() + j);
  const LqFactors factors = factors_among(projection.base_factor.cholesky(), used);
  Projection part{projection.joint(kept, kept), restricted(projection.responses, used)};
  part.base_factor = factors.triangle();
  part.base_precision = part.base_factor.inverse_diagonal();
  part.targets_given_base = projection.targets_given_base.given(factors);
  part.is_refined = projection.is_refined;
  part.prior_parts = projection.prior_parts;
  for (auto& [name, parts] : part.prior_parts) {
    for (PriorParts::Piece& piece : parts.pieces) piece.joint = piece.joint(kept, kept).eval();
  }
  return part;
}

}  // namespace abic::covariance
