// What an import records beside a problem's numbers. None of it enters an adjustment.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abic/core/matrix.h"

namespace abic::covariance {

struct InputFile {
  std::string path;
  // As sha256sum prints it. It is empty if the file could not be read again as it was.
  std::string sha256;
};

// A reaction to which some system is sensitive, and for which the library has no covariance.
struct MissingReaction {
  std::string name;
  std::int64_t zaid = 0, isomer = 0, mt = 0;
  // The largest sum of |sensitivity| over the groups, and the experiment or target that has it.
  double sensitivity = 0;
  std::string system;
  // The relative sd that the reaction was given. With 0 it is taken as exactly known.
  double assumed_sd = 0;
};

// What an export needs to know of the library, beyond M and the labels. Any list may be empty.
struct LibraryRecord {
  // Each parameter's cross section, nu-bar or share of a spectrum; NaN where no file gave it.
  Vector group_values;
  // Each parameter's shift by earlier adjustments, which the residuals allow for.
  Vector earlier_shift;
  // The reactions whose covariance is a parameter's with another MT, the holder: the members of a
  // lump, and a prompt nu-bar that stands for the total.
  std::vector<std::int64_t> zaid, isomer, mt, holder;
};

struct Provenance {
  std::vector<InputFile> files;
  // The largest sensitivity comes first.
  std::vector<MissingReaction> missing;
  LibraryRecord library = {};
};

}  // namespace abic::covariance
