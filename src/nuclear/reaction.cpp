#include "abic/nuclear/reaction.h"

#include <fmt/format.h>

#include <map>

#include "abic/core/text.h"

namespace abic::nuclear {
namespace {

// Two letters for each element, from hydrogen.
constexpr std::string_view SYMBOLS =
    "H HeLiBeB C N O F NeNaMgAlSiP S ClArK CaScTiV CrMnFeCoNiCuZnGaGeAsSeBrKrRbSrY Zr"
    "NbMoTcRuRhPdAgCdInSnSbTeI XeCsBaLaCePrNdPmSmEuGdTbDyHoErTmYbLuHfTaW ReOsIrPtAuHg"
    "TlPbBiPoAtRnFrRaAcThPaU NpPuAmCmBkCfEsFm";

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
      {455, "delayed nu-bar"}, {456, "prompt nu-bar"}, {1018, "chi"},   {37, "(n,4n)"},
      {1455, "delayed chi"},   {1456, "prompt chi"}};
  const auto found = names.find(reaction.mt);
  return fmt::format("{} {}", nuclide_name(reaction.nuclide),
                     found == names.end() ? fmt::format("MT {}", reaction.mt) : found->second);
}

bool is_sum(int mt) {
  return mt == 0 || mt == mt::TOTAL || mt == 3 || mt == 27 || mt == mt::ALL_CAPTURE;
}

bool is_lump(int mt) {
  return mt >= 851 && mt <= 870;
}

std::optional<int> parent_of(int mt) {
  if (mt >= 50 && mt <= 91) return 4;
  if ((mt >= 19 && mt <= 21) || mt == 38) return 18;
  if (mt >= 875 && mt <= 891) return 16;
  if (mt >= 600 && mt <= 849) return 103 + (mt - 600) / 50;
  return std::nullopt;
}

std::vector<int> free_zaids_of(int zaid) {
  // Since version 6.2, SCALE puts the millions before the free nuclide's zaid.
  constexpr int PREFIX = 1'000'000;
  // Before that it added hundreds to the mass number, as in 1801, 4309 and 14728.
  const int z = zaid / 1000, a = zaid % 1000;
  const bool is_old_style = ((z >= 1 && z <= 8) || z == 14) && a >= 100;
  if (zaid < PREFIX && !is_old_style) return {zaid};
  const int free = is_old_style ? 1000 * z + a % 100 : zaid % PREFIX;
  // Bound iron is evaluated for Fe-56, and a library has carbon as the element or as isotopes.
  if (free == 26000) return {26056, 26000};
  if (free == 6000) return {6000, 6012};
  if (free == 6012) return {6012, 6000};
  return {free};
}

}  // namespace abic::nuclear
