// A problem file and a job's arrays differ only in how they give up an array. One reader and one
// set of checks serve both, so both give the same bits and the same refusals.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "abic/io/store/problem_file.h"

namespace abic::io {

inline const std::string PRIOR_PATH = "prior_covariance";
// The paths of a problem's arrays, but for M's and those under "matrices/".
inline const std::vector<std::string> ARRAY_PATHS = {
    "sensitivity",       "target_sensitivity", "experiment_covariance", "method_covariance",
    "residual",          "experiment_names",   "experiment_groups",     "target_names",
    "target_calculated", "group_boundaries",   "parameters/zaid",       "parameters/isomer",
    "parameters/mt",     "parameters/group",   "parameters/name",       "target_groups",
    "target_method_sd",  "experiment_kinds",   "target_kinds",          "parameters/is_assumed",
    "planned_names"};

class ProblemSource {
 public:
  virtual ~ProblemSource() = default;

  virtual const covariance::ProblemShapes& shapes() const = 0;
  // The rest is called only once the shapes are known to be right.
  // Writes all of an array's numbers, in row-major order.
  virtual void read_numbers(const std::string& path, double* values) const = 0;
  virtual BlockDiagonal read_square(const std::string& path) const = 0;
  virtual std::vector<std::string> read_texts(const std::string& path) const = 0;
  virtual std::shared_ptr<const covariance::Prior> prior() const = 0;
};

covariance::Problem read_problem(const ProblemSource& source, const SizeCheck& admit);

// The blocks of a file whose M is a group of them. Their shapes are not checked.
std::vector<covariance::BlockShape> prior_blocks_in(const Hdf5Group& file);
std::vector<std::string> read_utf8(const Hdf5Dataset& dataset);
// Null for a problem that import did not write.
std::shared_ptr<const covariance::Provenance> read_provenance(const Hdf5Group& file);

// The reader of a block that is in memory, and must outlive it.
PartReader part_reader(const MatrixView& values);

// One block of M, wherever it is stored.
struct StoredBlock {
  const covariance::BlockShape& shape;
  std::string place;
  PartReader read;
  // A negative variance is a mistake in a user's own M, but an evaluated library is used as given.
  bool is_library = false;
};

// What a pass found in each tile that it checked, by the tile's first row and column in M.
enum class TileContent { zeros, values };
using CheckedTiles = std::map<std::pair<Index, Index>, TileContent>;

// Reads a block in tiles, and visits those that are not zero. Only the first pass with this
// `checked` checks them, and reads their mirror images and the zeros.
void for_each_tile(const StoredBlock& block, const covariance::Prior::Visitor& visit,
                   CheckedTiles& checked);

// M as the file at `path` holds it. A small M is read at once. A larger one is read whenever it is
// visited, and refuses if the file has changed by then. Neither keeps the file open.
std::shared_ptr<const covariance::Prior> prior_in_file(const std::filesystem::path& path,
                                                       const Hdf5Group& file,
                                                       std::vector<covariance::BlockShape> blocks);

// A library's M, cut into the tiles in which its problem file would be read.
std::shared_ptr<const covariance::Prior> tiled_prior(std::shared_ptr<const covariance::Prior> prior,
                                                     std::string place);

}  // namespace abic::io
