// ACE files as text, which MCNP and Serpent read and OpenMC converts.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abic/nuclear/pointwise.h"

namespace abic::io {

// What is known of a table once it is written.
struct AceEntry {
  // As "92235.80c".
  std::string name;
  // Only a table of incident neutrons has one, and can change.
  std::optional<nuclear::Nuclide> nuclide;
  // In neutron masses, and in MeV.
  double mass = 0, temperature = 0;
  // The table's first line in the new file, and its number of words.
  Index line = 0, length = 0;
  bool has_probability_tables = false;
  bool is_changed = false;
  // As in nuclear::TableChange.
  std::map<Index, double> achieved = {};
};

struct AdjustedAce {
  std::string text;
  std::vector<AceEntry> tables;
};

// Whether the file begins as an ACE file of text does.
bool is_ace(const std::filesystem::path& path);

// A table that the factors do not change keeps its bytes. Throws InputError, with the line, for a
// damaged file. `file` is its name for messages.
AdjustedAce adjust_ace(std::string_view text, const std::string& file,
                       const nuclear::Factors& factors);

// The table's line in MCNP's directory of cross sections.
std::string xsdir_line(const AceEntry& table, const std::string& file);

}  // namespace abic::io
