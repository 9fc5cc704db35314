// All that a problem must satisfy, wherever it comes from. Its shapes and limits can be checked
// first, before the memory for any value is taken. Arrays go by their paths in a problem file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "abic/covariance/problem.h"

namespace abic::covariance {

// One of M's blocks without its values.
struct BlockShape {
  // As in "prior_covariance/fission".
  std::string path;
  Index row = 0, column = 0;
  std::vector<Index> shape;

  bool is_diagonal() const { return row == column; }
};

// A problem without its values.
struct ProblemShapes {
  Origin origin;
  // The shape of each array that is there. "prior_covariance" is there only if M is one matrix.
  std::map<std::string, std::vector<Index>> arrays;
  // M's blocks, if it is given so.
  std::vector<BlockShape> blocks;
};

struct ProblemSize {
  Index experiments = 0, targets = 0, parameters = 0;
  // The number of r by r matrices: Ve, Vm and the named ones.
  Index matrices = 0;
};

// Throws InputError if an array is missing, the shapes disagree, or a size passes its limit.
ProblemSize validate(const ProblemShapes& shapes);

// Checks the shapes and the values of all but M, whose blocks are checked as they are read. It
// leaves the covariances exactly symmetric. Throws InputError.
ProblemSize validate(Problem& problem);

// The blocks of M that hold anything, by row and then by column; a dense M is one block.
std::vector<BlockShape> ordered_blocks(const ProblemShapes& shapes);

}  // namespace abic::covariance
