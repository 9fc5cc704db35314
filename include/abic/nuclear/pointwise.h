// One nuclide's continuous-energy data, and how factors change them so that they stay consistent.
// Energies are in eV. The spans belong to the file's reader, and are changed in place.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "abic/nuclear/curve.h"
#include "abic/nuclear/factors.h"

namespace abic::nuclear {

struct CrossSection {
  int mt = 0;
  // The position, among the table's energies, of the first value.
  Index first = 0;
  std::span<double> values;
};

// The production of photons, or of one kind of charged particle.
struct Production {
  // It is the sum of the rest. A table may lack it.
  CrossSection total;
  // Each is the number of particles from one reaction with that MT.
  std::vector<std::pair<int, Curve>> yields;
  // Production that is given as a cross section, under the MT of the reaction that makes it.
  std::vector<CrossSection> cross_sections;
};

// The bands of a probability table at one energy, where they are cross sections and not factors.
struct Bands {
  double energy = 0;
  std::span<double> total, elastic, fission, capture;
};

struct PointwiseTable {
  Nuclide nuclide;
  // They do not fall.
  std::vector<double> energies;
  // Reactions and their sums. A sum may be there twice.
  std::vector<CrossSection> cross_sections;
  std::vector<Production> productions;
  std::vector<Bands> probability_tables;
  // By MT: total, delayed and prompt, as far as the table has them.
  std::map<int, Curve> nu_bar;
};

struct TableChange {
  // The curves that replace those of the table. They are linear.
  std::map<int, Curve> nu_bar;
  // For each row of the factors that reached the table: by how much it has changed the group's mean
  // under a 1/E flux. That differs from its value where the table's grid is coarse.
  std::map<Index, double> achieved;
};

TableChange apply_factors(const Factors& factors, PointwiseTable& table);

}  // namespace abic::nuclear
