#include "abic/nuclear/factors.h"

#include <algorithm>
#include <set>

#include "abic/core/error.h"

namespace abic::nuclear {
namespace {

constexpr int ELASTIC = 2, NONELASTIC = 3, ABSORPTION = 27;
// An energy that was converted from MeV is on an edge if it is this near.
constexpr double ON_EDGE = 1e-9;

bool emits_no_neutron(int number) {
  static const std::set<int> rare = {155, 182, 191, 192, 193, 197};
  return (number >= mt::ALL_CAPTURE && number <= 117) || rare.contains(number);
}

}  // namespace

bool is_channel(int mt) {
  constexpr int LAST_CHANNEL = 200;
  return (mt >= ELASTIC && mt <= LAST_CHANNEL && !is_sum(mt)) || parent_of(mt);
}

std::vector<int> wholes_of(int mt) {
  if (mt == mt::NU_PROMPT || mt == mt::NU_DELAYED) return {mt, mt::NU_TOTAL};
  if (mt == 0 || !(is_channel(mt) || is_sum(mt))) return {mt};
  std::vector<int> wholes = {mt};
  const auto widen = [&](int whole) {
    if (wholes.back() != whole) wholes.push_back(whole);
  };
  widen(parent_of(mt).value_or(mt));
  if (emits_no_neutron(wholes.back())) widen(mt::ALL_CAPTURE);
  if (wholes.back() == mt::ALL_CAPTURE || wholes.back() == mt::FISSION) widen(ABSORPTION);
  if (mt != ELASTIC && mt != mt::TOTAL) widen(NONELASTIC);
  widen(mt::TOTAL);
  return wholes;
}

double Steps::at(double energy) const {
  const auto above = std::upper_bound(edges.begin() + 1, edges.end() - 1, energy * (1 + ON_EDGE));
  const Index step = above - edges.begin() - 1;
  const bool is_on_top = step > 0 && rows[step] == NO_ROW && energy <= edges[step] * (1 + ON_EDGE);
  return values[is_on_top ? step - 1 : step];
}

bool Steps::are_all_one() const {
  return std::ranges::all_of(values, [](double value) { return value == 1; });
}

Factors::Factors(std::vector<Factor> rows, Lumps lumps,
                 const std::function<std::string(Index)>& place_of)
    : rows_(std::move(rows)), lumps_(std::move(lumps)) {
  for (Index row = 0; row < std::ssize(rows_); ++row) {
    by_reaction_[rows_[row].reaction].push_back(row);
  }
  for (auto& [reaction, own] : by_reaction_) {
    std::ranges::stable_sort(own, {}, [&](Index row) { return rows_[row].lower; });
    for (std::size_t i = 1; i < own.size(); ++i) {
      if (rows_[own[i]].lower >= rows_[own[i - 1]].upper * (1 - ON_EDGE)) continue;
      throw InputError::at(place_of(own[i]), "{} has a factor at {:g} eV already, from {}",
                           reaction_name(reaction), rows_[own[i]].lower, place_of(own[i - 1]));
    }
  }
}

bool Factors::has(const Nuclide& nuclide) const {
  const auto next = by_reaction_.lower_bound({nuclide, std::numeric_limits<int>::min()});
  return next != by_reaction_.end() && next->first.nuclide == nuclide;
}

Index Factors::row_at(const Reaction& reaction, double energy) const {
  const std::vector<Index>& own = by_reaction_.at(reaction);
  const auto above =
      std::ranges::upper_bound(own, energy, {}, [&](Index row) { return rows_[row].lower; });
  return above != own.begin() && energy < rows_[above[-1]].upper ? above[-1] : Steps::NO_ROW;
}

Steps Factors::steps_of(const Reaction& reaction) const {
  std::vector<Reaction> sources;
  for (const int whole : wholes_of(reaction.mt)) {
    sources.push_back({reaction.nuclide, whole});
    const auto lump = lumps_.find(sources.back());
    if (lump != lumps_.end()) sources.push_back({reaction.nuclide, lump->second});
  }
  std::erase_if(sources, [&](const Reaction& source) { return !by_reaction_.contains(source); });
  std::set<double> edges = {0, std::numeric_limits<double>::infinity()};
  for (const Reaction& source : sources) {
    for (const Index row : by_reaction_.at(source)) {
      edges.insert({rows_[row].lower, rows_[row].upper});
    }
  }
  Steps steps{{edges.begin(), edges.end()}, {}, {}};
  for (std::size_t i = 0; i + 1 < steps.edges.size(); ++i) {
    Index row = Steps::NO_ROW;
    for (const Reaction& source : sources) {
      if (row == Steps::NO_ROW) row = row_at(source, steps.edges[i]);
    }
    steps.rows.push_back(row);
    steps.values.push_back(row == Steps::NO_ROW ? 1 : std::max(rows_[row].value, 0.0));
  }
  return steps;
}

}  // namespace abic::nuclear
