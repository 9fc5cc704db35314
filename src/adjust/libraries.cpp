#include "abic/adjust/libraries.h"

#include <algorithm>

#include "abic/adjust/results.h"
#include "abic/core/error.h"
#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/core/weights.h"
#include "abic/covariance/series.h"

namespace abic::adjust {
namespace {

using covariance::Responses;

// A residual may differ by this share of its sd, and a covariance by this share of the sds'
// product. That allows for the rounding of text, and hardly moves ABIC.
constexpr double TOLERANCE = 1e-4;

// The position in `other` of each experiment of `first`.
std::vector<Index> same_experiments(const Responses& first, const Responses& other) {
  constexpr std::size_t NAMED = 5;
  NameMatch match = match_names(first.experiment_names, other.experiment_names);
  if (!match.absent.empty()) throw InputError("it lacks {}", some_of(match.absent, NAMED, "\""));
  if (!match.unused.empty()) throw InputError("it adds {}", some_of(match.unused, NAMED, "\""));
  return std::move(match.positions);
}

// The matrix whose row i is row positions[i] of this one.
BlockDiagonal reordered(const BlockDiagonal& matrix, const std::vector<Index>& positions) {
  std::vector<BlockDiagonal::Block> blocks(matrix.blocks().size());
  // For each old row: its block, and its place there.
  std::vector<std::pair<std::size_t, Index>> homes(positions.size());
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const std::vector<Index>& rows = matrix.blocks()[b].rows;
    for (Index k = 0; k < std::ssize(rows); ++k) homes[rows[k]] = {b, k};
  }
  std::vector<std::vector<Index>> orders(blocks.size());
  for (Index i = 0; i < matrix.size(); ++i) {
    const auto [block, place] = homes[positions[i]];
    blocks[block].rows.push_back(i);
    orders[block].push_back(place);
  }
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    blocks[b].values = matrix.blocks()[b].values(orders[b], orders[b]);
  }
  return BlockDiagonal::of_blocks(matrix.size(), std::move(blocks));
}

// ABIC compares accounts of one residual, and is to judge M alone.
void require_same_values(const Responses& first, const Responses& other,
                         const std::vector<Index>& positions) {
  if (!other.residual) throw InputError("it has no residual");
  const Vector &residual = first.residual.value(), &others = *other.residual;
  Vector variance = first.experiment_covariance.diagonal();
  if (first.method_covariance) variance += first.method_covariance->diagonal();
  const Vector sd = variance.cwiseSqrt();
  const auto group = [](const Responses& of, Index i) {
    return of.experiment_groups.empty() ? "" : lower_case(of.experiment_groups[i]);
  };
  for (Index i = 0; i < residual.size(); ++i) {
    const std::string& name = first.experiment_names[i];
    const Index k = positions[i];
    const bool are_planned = std::isnan(residual[i]) && std::isnan(others[k]);
    if (!are_planned && !(std::abs(others[k] - residual[i]) <= TOLERANCE * sd[i])) {
      throw InputError("its residual of \"{}\" is {:g}, not {:g}", name, others[k], residual[i]);
    }
    if (group(first, i) != group(other, k)) throw InputError("its group of \"{}\" differs", name);
  }
  for (const char* matrix : {"Ve", "Vm"}) {
    const BlockDiagonal difference =
        covariance::named_matrix(first, matrix) +
        -1 * reordered(covariance::named_matrix(other, matrix), positions);
    for (const auto& [rows, values] : difference.blocks()) {
      const Vector sds = sd(rows);
      Index i = 0, j = 0;
      if ((values.cwiseAbs() - TOLERANCE * sds * sds.transpose()).maxCoeff(&i, &j) <= 0) continue;
      throw InputError("its {} differs for \"{}\"", matrix, first.experiment_names[rows[i]]);
    }
  }
}

// The selection that gives `other` the experiments that `results` used.
Selection same_selection(const std::string& name, const Responses& first, const Results& results,
                         const Responses& other) {
  std::vector<Index> positions;
  try {
    positions = same_experiments(first, other);
    require_same_values(first, other, positions);
  } catch (const InputError& error) {
    throw InputError::at(other.origin.place,
                         "cannot be compared with {}, since {}; libraries are compared on the same "
                         "experiments, residuals and uncertainties",
                         name, error.cause());
  }
  Selection selection;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (results.experiments.status[i] == ExperimentStatus::used) continue;
    selection.exclude.push_back({other.experiment_names[positions[i]]});
  }
  return selection;
}

void add_library(const std::string& name, const Results& results, Comparison& comparison) {
  comparison.libraries.push_back({name});
  for (const AdjustmentRow& row : results.rows) {
    if (std::isnan(row.weight)) continue;
    comparison.models.push_back({name, row.name, row.abic, 0, row.chi2, row.p_value});
  }
  const TargetColumns& targets = results.targets;
  for (Index j = 0; j < std::ssize(targets.name); ++j) {
    const auto own = std::ranges::find(results.criticality, targets.name[j], &Criticality::target);
    comparison.targets.push_back({name, targets.name[j], results.adopted, targets.prior_sd[j],
                                  targets.shift[j], targets.sd[j], targets.predicted_shift[j],
                                  targets.predicted_sd[j],
                                  own == results.criticality.end() ? std::nan("") : own->limit});
  }
}

void weigh(Comparison& comparison) {
  if (comparison.models.empty()) return;
  Vector abic(comparison.models.size());
  std::ranges::transform(comparison.models, abic.begin(), &LibraryModel::abic);
  const Vector weights = model_weights(abic);
  for (LibraryScore& library : comparison.libraries) {
    library.weight = 0;
    for (Index m = 0; m < abic.size(); ++m) {
      LibraryModel& model = comparison.models[m];
      if (model.library != library.name) continue;
      model.weight = weights[m];
      library.weight += weights[m];
      if (library.abic <= model.abic) continue;
      library.model = model.model;
      library.abic = model.abic;
    }
  }
}

}  // namespace

Comparison compare(const std::string& name, const Responses& responses, const Results& results,
                   const std::vector<Library>& others, AdjustmentPlan plan,
                   const nuclear::PriorTreatment& treatment) {
  Comparison comparison;
  if (others.empty()) return comparison;
  if (!responses.residual) {
    throw InputError::at(responses.origin.place, "has no /residual to compare libraries on");
  }
  add_library(name, results, comparison);
  if (!results.filtered.empty()) {
    comparison.notes.push_back(fmt::format(
        "the filter chose the experiments under {}, which favours it in the comparison", name));
  }
  plan.filter.reset();
  for (const Library& library : others) {
    covariance::Problem problem = library.load();
    covariance::group_by_series(problem.responses);
    plan.selection = same_selection(name, responses, results, problem.responses);
    nuclear::PriorReview review = prepare(problem, treatment, plan.selection);
    const Results own = adjust(problem, plan, std::move(review));
    add_library(library.name, own, comparison);
    for (const std::string& note : own.notes) {
      if (std::ranges::count(results.notes, note) > 0) continue;
      comparison.notes.push_back(fmt::format("with {}: {}", library.name, note));
    }
  }
  weigh(comparison);
  return comparison;
}

}  // namespace abic::adjust
