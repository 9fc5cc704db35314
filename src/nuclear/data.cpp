#include "abic/nuclear/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "abic/core/text.h"

namespace abic::nuclear {
namespace {

// Two letters for each element, from hydrogen.
constexpr std::string_view SYMBOLS =
    "H HeLiBeB C N O F NeNaMgAlSiP S ClArK CaScTiV CrMnFeCoNiCuZnGaGeAsSeBrKrRbSrY Zr"
    "NbMoTcRuRhPdAgCdInSnSbTeI XeCsBaLaCePrNdPmSmEuGdTbDyHoErTmYbLuHfTaW ReOsIrPtAuHg"
    "TlPbBiPoAtRnFrRaAcThPaU NpPuAmCmBkCfEsFm";

bool is_in_lump(int channel, int main) {
  if (main == mt::N_GAMMA) return channel > mt::N_GAMMA && channel <= 117;
  constexpr std::array MULTIPLYING = {11, 17, 24, 25, 30, 37, 41, 42};
  return std::ranges::count(MULTIPLYING, channel) > 0;
}

}  // namespace

std::string nuclide_name(const Nuclide& nuclide) {
  const int z = nuclide.zaid / 1000;
  const int a = nuclide.zaid % 1000;
  std::string name = std::to_string(nuclide.zaid);
  if (z >= 1 && 2 * z <= std::ssize(SYMBOLS) && a < 300) {
    name = trimmed(SYMBOLS.substr(2 * (z - 1L), 2));
    if (a > 0) name += fmt::format("-{}", a);
  }
  if (nuclide.isomer > 0) name += 'm';
  if (nuclide.isomer > 1) name += std::to_string(nuclide.isomer);
  return name;
}

std::string reaction_name(const Reaction& reaction) {
  static const std::map<int, std::string> names = {
      {0, "scatter"},          {1, "total"},           {2, "elastic"},  {4, "inelastic"},
      {16, "(n,2n)"},          {17, "(n,3n)"},         {18, "fission"}, {101, "capture"},
      {102, "(n,gamma)"},      {103, "(n,p)"},         {104, "(n,d)"},  {105, "(n,t)"},
      {106, "(n,He-3)"},       {107, "(n,alpha)"},     {251, "mu-bar"}, {452, "nu-bar"},
      {455, "delayed nu-bar"}, {456, "prompt nu-bar"}, {1018, "chi"}};
  const auto found = names.find(reaction.mt);
  return fmt::format("{} {}", nuclide_name(reaction.nuclide),
                     found == names.end() ? fmt::format("MT {}", reaction.mt) : found->second);
}

std::optional<int> parent_of(int mt) {
  if (mt >= 50 && mt <= 91) return 4;
  if ((mt >= 19 && mt <= 21) || mt == 38) return 18;
  if (mt >= 875 && mt <= 891) return 16;
  if (mt >= 600 && mt <= 849) return 103 + (mt - 600) / 50;
  return std::nullopt;
}

Vector rest_of_lump(const Vector& lump, const Reaction& main, const Profiles& profiles) {
  Vector rest = lump;
  for (auto entry = profiles.lower_bound({main.nuclide, 0});
       entry != profiles.end() && entry->first.nuclide == main.nuclide; ++entry) {
    const std::optional<int> parent = parent_of(entry->first.mt);
    if (parent && profiles.contains({main.nuclide, *parent})) continue;
    if (is_in_lump(parent.value_or(entry->first.mt), main.mt)) rest -= entry->second;
  }
  return rest;
}

double TapeBlock::sum() const {
  double total = 0;
  for (const Segment& run : runs) total += run.values.sum();
  return total;
}

Matrix TapeBlock::dense(Index groups) const {
  Matrix matrix = Matrix::Zero(groups, groups);
  for (const Segment& run : runs) {
    matrix.row(run.row).segment(run.first_column, run.values.size()) = run.values;
  }
  return matrix;
}

}  // namespace abic::nuclear
