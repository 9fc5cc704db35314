#include "abic/covariance/doubts.h"

#include "abic/core/memory.h"
#include "abic/covariance/prior_product.h"

namespace abic::covariance {
namespace {

class ScaledPrior : public Prior {
 public:
  ScaledPrior(std::shared_ptr<const Prior> prior, Matrix scales)
      : prior_(std::move(prior)), scales_(std::move(scales)) {}

  void for_each_block(const Visitor& visit) const override {
    prior_->for_each_block([&](const PriorBlock& block) {
      const Matrix factors = scales_.middleCols(block.row, block.values.rows()).transpose() *
                             scales_.middleCols(block.column, block.values.cols());
      PriorBlock scaled{block.row, block.column, block.values.cwiseProduct(factors)};
      if (block.is_diagonal()) {
        scaled.values = Matrix(scaled.values.selfadjointView<Eigen::Upper>());
      }
      visit(scaled);
    });
  }

 private:
  std::shared_ptr<const Prior> prior_;
  Matrix scales_;
};

}  // namespace

PriorParts parts_of(const Problem& problem, std::vector<int> part_of_parameter) {
  std::map<Index, std::vector<Index>> members;
  for (Index j = 0; j < problem.parameters(); ++j) members[part_of_parameter[j]].push_back(j);
  const Matrix& sensitivity = problem.sensitivity;
  const auto all = Eigen::indexing::all;
  PriorParts parts{std::move(part_of_parameter), {}};
  for (const auto& [a, own] : members) {
    require_memory(3 * static_cast<double>(sensitivity.size()) * sizeof(double), "a factor on M");
    Matrix rows = Matrix::Zero(sensitivity.rows(), sensitivity.cols());
    rows(all, own) = sensitivity(all, own);
    rows = times_prior(rows, *problem.prior);
    for (const auto& [b, others] : members) {
      if (b < a) continue;
      const Matrix left = rows(all, others);
      if (left.isZero(0)) continue;
      const Matrix right = sensitivity(all, others);
      Matrix joint = a == b ? symmetric_product(left, right) : Matrix(left * right.transpose());
      if (a != b) joint += joint.transpose().eval();
      if (!joint.isZero(0)) parts.pieces.push_back({a, b, std::move(joint)});
    }
  }
  return parts;
}

Matrix fully_correlated(const Responses& responses) {
  const std::vector<std::string>& groups = responses.experiment_groups;
  const Vector variances = responses.experiment_covariance.diagonal();
  const Vector sds = variances.cwiseSqrt();
  Matrix covariance = variances.asDiagonal();
  for (Index i = 0; i < sds.size(); ++i) {
    for (Index j = 0; j < i; ++j) {
      if (groups[i] == groups[j]) covariance(i, j) = covariance(j, i) = sds[i] * sds[j];
    }
  }
  return covariance;
}

Vector part_scales(const Doubts& doubts, const Vector& theta) {
  const Index factors = std::ssize(doubts.factors);
  Vector scales = Vector::Ones(factors + 1);
  scales.head(factors) = theta.tail(doubts.size()).head(factors).cwiseSqrt();
  return scales;
}

Vector parameter_scales(const Doubts& doubts, const PriorParts& parts, const Vector& theta) {
  return part_scales(doubts, theta)(parts.of_parameter);
}

Matrix experiment_covariance_at(const Doubts& doubts, const Responses& responses,
                                const Vector& theta) {
  Matrix stated = responses.experiment_covariance.dense();
  if (!doubts.has_correlation) return stated;
  return stated + theta[theta.size() - 1] * (fully_correlated(responses) - stated);
}

std::shared_ptr<const Prior> scaled_prior(std::shared_ptr<const Prior> prior, Matrix scales) {
  return std::make_shared<ScaledPrior>(std::move(prior), std::move(scales));
}

}  // namespace abic::covariance
