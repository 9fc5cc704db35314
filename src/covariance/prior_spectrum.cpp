#include "abic/covariance/prior_spectrum.h"

#include <boost/pending/disjoint_sets.hpp>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/limits.h"
#include "abic/core/linalg.h"
#include "abic/core/memory.h"
#include "abic/covariance/nearest_correlation.h"

namespace abic::covariance {
namespace {

// Of a correlation matrix's eigenvalues, as left by storage in single precision.
constexpr double ROUNDING = 1e-6;

struct Component {
  // Rising.
  std::vector<Index> members;
  Matrix covariance;
};

template <class Visit>
void for_each_nonzero(const PriorBlock& block, Visit visit) {
  for (Index i = 0; i < block.values.rows(); ++i) {
    for (Index j = block.is_diagonal() ? i : 0; j < block.values.cols(); ++j) {
      if (block.values(i, j) != 0) visit(block.row + i, block.column + j, block.values(i, j));
    }
  }
}

boost::disjoint_sets_with_storage<> correlated_sets(const Prior& prior, Index parameters) {
  boost::disjoint_sets_with_storage<> sets(parameters);
  prior.for_each_block([&](const PriorBlock& block) {
    Index reach = block.row;
    for_each_nonzero(block, [&](Index row, Index column, double) {
      if (!block.is_diagonal()) return sets.union_set(row, column);
      // Those in between join too, which keeps a component in a few long stretches.
      for (reach = std::max(reach, row); reach < column; ++reach) sets.union_set(reach, reach + 1);
    });
  });
  return sets;
}

std::vector<Component> components_of(const Prior& prior, Index parameters) {
  boost::disjoint_sets_with_storage<> sets = correlated_sets(prior, parameters);
  std::vector<Component> components;
  std::vector<Index> component_of(parameters, -1), position(parameters);
  for (Index parameter = 0; parameter < parameters; ++parameter) {
    Index& component = component_of[sets.find_set(parameter)];
    if (component < 0) {
      component = std::ssize(components);
      components.emplace_back();
    }
    component_of[parameter] = component;
    position[parameter] = std::ssize(components[component].members);
    components[component].members.push_back(parameter);
  }
  Index entries = 0;
  for (const Component& component : components) {
    entries += std::ssize(component.members) * std::ssize(component.members);
  }
  if (entries > limits::MATRIX_ENTRIES) {
    throw InputError(
        "/prior_covariance: its sets of correlated parameters have {} entries, above the limit of "
        "{} for \"floor\" and for full sampling",
        entries, limits::MATRIX_ENTRIES);
  }
  require_memory(static_cast<double>(entries) * sizeof(double),
                 "holding M for \"floor\" or full sampling");
  for (Component& component : components) {
    component.covariance.setZero(std::ssize(component.members), std::ssize(component.members));
  }
  prior.for_each_block([&](const PriorBlock& block) {
    for_each_nonzero(block, [&](Index row, Index column, double value) {
      Matrix& covariance = components[component_of[row]].covariance;
      covariance(position[row], position[column]) = value;
      covariance(position[column], position[row]) = value;
    });
  });
  return components;
}

Matrix floored(const Matrix& covariance, double floor) {
  if (Cholesky::of(covariance - floor * Matrix::Identity(covariance.rows(), covariance.cols()))) {
    return covariance;
  }
  const Spectrum spectrum = spectrum_of(covariance);
  return spectrum.with_values(spectrum.values.cwiseMax(floor));
}

// One block for each pair of stretches of consecutive members.
void append_blocks(const Component& component, std::vector<PriorBlock>& blocks) {
  const std::vector<Index>& members = component.members;
  std::vector<Index> starts = {0};
  for (Index i = 1; i <= std::ssize(members); ++i) {
    if (i == std::ssize(members) || members[i] != members[i - 1] + 1) starts.push_back(i);
  }
  for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
    for (std::size_t j = i; j + 1 < starts.size(); ++j) {
      blocks.push_back({members[starts[i]], members[starts[j]],
                        component.covariance.block(starts[i], starts[j], starts[i + 1] - starts[i],
                                                   starts[j + 1] - starts[j])});
    }
  }
}

Matrix factor_of(const Component& component) {
  const Matrix& covariance = component.covariance;
  if (const std::optional<Cholesky> factor = Cholesky::of(covariance);
      factor &&
      (factor->lower().diagonal().array().square() > ROUNDING * covariance.diagonal().array())
          .all()) {
    return factor->lower();
  }
  Matrix square_root = square_root_of(covariance);
  const Vector deviations = covariance.diagonal().cwiseSqrt();
  const double slack = is_possible(correlation_of(covariance)) ? LARGEST_SLACK : ROUNDING;
  const Matrix tolerance = slack * deviations * deviations.transpose();
  if (((square_root * square_root.transpose() - covariance).array().abs() > tolerance.array())
          .any()) {
    throw InputError(
        "/prior_covariance: is indefinite, with an eigenvalue of {:.3g} among the parameters {} to "
        "{}, so full sampling cannot draw from it; leave the job key \"repair\" true, set "
        "\"floor\", or use projected "
        "sampling",
        eigenvalues_of(covariance).minCoeff(), component.members.front(), component.members.back());
  }
  return square_root;
}

}  // namespace

void apply_floor(Problem& problem, double floor) {
  std::vector<PriorBlock> blocks;
  for (Component& component : components_of(*problem.prior, problem.parameters())) {
    throw_if_stopped();
    component.covariance = floored(component.covariance, floor);
    append_blocks(component, blocks);
    component.covariance = Matrix();
  }
  problem.prior = std::make_shared<PriorInMemory>(std::move(blocks));
  Responses& responses = problem.responses;
  responses.experiment_covariance = floored(responses.experiment_covariance.dense(), floor);
  if (responses.method_covariance) {
    responses.method_covariance = floored(responses.method_covariance->dense(), floor);
  }
}

Matrix prior_loadings(const Problem& problem) {
  Matrix loadings(problem.sensitivity.rows(), problem.parameters());
  for (const Component& component : components_of(*problem.prior, problem.parameters())) {
    throw_if_stopped();
    const Matrix sensitivity = problem.sensitivity(Eigen::indexing::all, component.members);
    loadings(Eigen::indexing::all, component.members) = Matrix(sensitivity * factor_of(component));
  }
  return loadings;
}

}  // namespace abic::covariance
