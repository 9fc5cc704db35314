#include "abic/nuclear/losses.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/text.h"

namespace abic::nuclear {
namespace {

// A smaller difference between a factor and what was applied is rounding.
constexpr double ROUNDING = 1e-10;
// A coarse grid is noted from this difference in a factor, or this share of a target's shift.
constexpr double NOTED_SMEARING = 0.01;
const std::string COARSE_GRID = "group edges between grid points";

// The name and the cause under which a row's loss is listed.
std::pair<std::string, std::string> kind_of_loss(const AppliedFactors& applied, Index row) {
  const Factor& factor = applied.factors().rows()[row];
  const auto& [nuclide, number] = factor.reaction;
  if (!applied.nuclides().contains(nuclide)) return {nuclide_name(nuclide), "no ACE table given"};
  const std::string name = reaction_name(factor.reaction);
  if (number >= mt::CHI || number == mt::MEAN_COSINE)
    return {name, "distributions are not changed"};
  if (!applied.achieved().contains(row)) return {name, "not in the ACE table"};
  if (factor.value < 0) return {name, "negative factor applied as 0"};
  return {"all reactions", COARSE_GRID};
}

double size_of(const Loss& loss) {
  return loss.shift.size() > 0 ? loss.shift.cwiseAbs().maxCoeff() : loss.largest;
}

std::vector<std::string> notes_on(const Losses& all, const AdjustedData* data) {
  std::vector<std::string> names;
  for (const Loss& loss : all.losses) {
    const bool is_large = loss.share.size() > 0 ? (loss.share.array().abs() > NOTED_SMEARING).any()
                                                : loss.largest > NOTED_SMEARING;
    if (loss.cause == COARSE_GRID && !is_large) continue;
    names.push_back(fmt::format("{} ({})", loss.name, loss.cause));
  }
  if (names.empty()) return {};
  std::string note = "the ACE files lack all or part of the factors of " + some_of(names, 5);
  if (all.shift.size() > 0) {
    Index worst = 0;
    (all.shift - all.applied_shift).cwiseAbs().maxCoeff(&worst);
    note += fmt::format(
        "; they move \"{}\" by {:.3g}% and not by {:.3g}%, so {:.3g}% of its shift "
        "is lost",
        data->target_names[worst], 100 * all.applied_shift[worst], 100 * all.shift[worst],
        100 * all.lost_share[worst]);
  } else if (data != nullptr && !data->target_sensitivity) {
    note += fmt::format(
        "; {} is from an earlier release, so adjust again to learn what that costs "
        "the targets",
        data->place);
  }
  return {note};
}

}  // namespace

void AppliedFactors::add_table(const Nuclide& nuclide, const std::map<Index, double>& achieved) {
  nuclides_.insert(nuclide);
  for (const auto& [row, factor] : achieved) {
    const double wanted = factors_.rows()[row].value;
    double& worst = achieved_.emplace(row, factor).first->second;
    if (std::abs(factor - wanted) > std::abs(worst - wanted)) worst = factor;
  }
}

Losses losses_of(const AppliedFactors& applied, const AdjustedData* data) {
  const std::vector<Factor>& rows = applied.factors().rows();
  const Matrix no_targets(0, rows.size());
  const Matrix& g = data && data->target_sensitivity ? *data->target_sensitivity : no_targets;
  Vector wanted(rows.size()), given(rows.size());
  std::map<std::pair<std::string, std::string>, Loss> by_kind;
  for (Index row = 0; row < std::ssize(rows); ++row) {
    wanted[row] = rows[row].value - 1;
    given[row] = applied.achieved().contains(row) ? applied.achieved().at(row) - 1 : 0;
    const double lost = wanted[row] - given[row];
    if (std::abs(lost) < ROUNDING) continue;
    const auto kind = kind_of_loss(applied, row);
    Loss& loss = by_kind[kind];
    if (loss.name.empty()) loss = {kind.first, kind.second, 0, Vector::Zero(g.rows()), {}};
    loss.largest = std::max(loss.largest, std::abs(lost));
    loss.shift += lost * g.col(row);
  }
  Losses all{{}, g * wanted, g * given, {}, {}};
  const auto share_of = [&](const Vector& lost) -> Vector {
    return (lost.array() == 0).select(0, lost.cwiseQuotient(all.shift));
  };
  all.lost_share = share_of(all.shift - all.applied_shift);
  for (auto& [kind, loss] : by_kind) {
    loss.share = share_of(loss.shift);
    all.losses.push_back(std::move(loss));
  }
  std::ranges::stable_sort(all.losses, std::greater(), size_of);
  all.notes = notes_on(all, data);
  return all;
}

}  // namespace abic::nuclear
