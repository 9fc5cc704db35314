// What an import records beside a problem's numbers. None of it enters a calculation.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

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

struct Provenance {
  std::vector<InputFile> files;
  // The largest sensitivity comes first.
  std::vector<MissingReaction> missing;
};

}  // namespace abic::covariance
