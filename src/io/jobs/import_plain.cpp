// The import of G, g and M from tables of numbers.
#include <algorithm>
#include <numeric>

#include "abic/core/limits.h"
#include "abic/core/names.h"
#include "abic/io/base/symmetric_matrix.h"
#include "io/jobs/import_steps.h"

namespace abic::io {
namespace {

// The positions of `wanted` among the `count` rows or columns of a file: by name where both have
// names, and otherwise in order. The file must have these and no others.
std::vector<Index> positions_of(const std::vector<std::string>& wanted, Index wanted_count,
                                const std::vector<std::string>& given, Index count,
                                std::string_view axis, std::string_view things) {
  if (count != wanted_count) {
    throw InputError("has {} {}s of numbers, but there are {} {}", count, axis, wanted_count,
                     things);
  }
  if (wanted.empty() || given.empty()) {
    std::vector<Index> positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  return order_by_name(wanted, given, axis);
}

}  // namespace

void import_plain_matrices(const JobValue& job, Import& imported) {
  covariance::Problem& problem = imported.problem;
  covariance::Responses& responses = problem.responses;
  const auto prior_path = input_path(job.at("prior_covariance"), imported);
  NamedMatrix prior = read_symmetric_matrix(prior_path);
  const Index n = prior.values.rows(), r = responses.experiments();
  std::vector<std::string>& names = problem.labels.names = std::move(prior.names);
  with_place(prior_path.string(), [&] { require_distinct(names); });

  const auto read_rows = [&](std::string_view key, const auto& choose_rows) -> Matrix {
    const auto path = input_path(job.at(key), imported);
    const NumberTable table = read_number_table(path);
    return with_place(path.string(), [&]() -> Matrix {
      const std::vector<Index> columns = positions_of(
          names, n, table.column_names, table.values.cols(), "column", "parameters in M");
      if (names.empty()) names = table.column_names;
      return table.values(choose_rows(table), columns);
    });
  };
  const Matrix experiments = read_rows("sensitivity", [&](const NumberTable& table) {
    return positions_of(responses.experiment_names, r, table.row_names, table.values.rows(), "row",
                        "experiments");
  });
  const Matrix targets = read_rows("target_sensitivity", [&](const NumberTable& table) {
    const Index t = table.values.rows();
    if (t > limits::TARGETS) {
      throw InputError("has {} targets, above the limit of {}", t, limits::TARGETS);
    }
    responses.target_names =
        table.row_names.empty() ? covariance::numbered_names("target", t) : table.row_names;
    return positions_of(responses.target_names, t, table.row_names, t, "row", "targets");
  });
  problem.sensitivity.resize(r + targets.rows(), n);
  problem.sensitivity << experiments, targets;
  std::vector<covariance::PriorBlock> blocks;
  blocks.push_back({0, 0, std::move(prior.values)});
  problem.prior = std::make_shared<covariance::PriorInMemory>(std::move(blocks));
}

}  // namespace abic::io
