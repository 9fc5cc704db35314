#include <algorithm>
#include <map>

#include "abic/core/error.h"
#include "abic/core/matrix_checks.h"
#include "abic/covariance/checks.h"
#include "abic/io/store/problem_file.h"

namespace abic::io {
namespace {

const std::string PRIOR = "prior_covariance";
// Its rows are long enough for efficient reads, and a few tiles take little memory.
constexpr Index TILE = 720;
// Processing a library leaves some variances this far below zero, as a share of their neighbours.
constexpr double VARIANCE_ROUNDING = 1e-8;

// A dataset that holds a square on M's diagonal or a rectangle above it.
struct StoredBlock {
  std::string path;
  Index row, column, rows, columns;
};

// Goes through one dataset in tiles, and skips those that are zero.
class TileReader {
 public:
  TileReader(Hdf5Dataset dataset, const StoredBlock& block, bool is_library,
             const covariance::Prior::Visitor& visit)
      : dataset_(std::move(dataset)),
        block_(block),
        is_library_(is_library),
        visit_(visit),
        deviations_(block.rows) {}

  void read_all() {
    const bool is_diagonal = block_.row == block_.column;
    // Upwards, so that the variances which scale a tile's asymmetry are known by then.
    for (Index row = (block_.rows - 1) / TILE * TILE; row >= 0; row -= TILE) {
      for (Index column = is_diagonal ? row : 0; column < block_.columns; column += TILE) {
        read_tile(row, column, is_diagonal);
      }
    }
  }

 private:
  void read_tile(Index row, Index column, bool is_symmetric) {
    const Index rows = std::min(TILE, block_.rows - row);
    const Index columns = std::min(TILE, block_.columns - column);
    Matrix tile = dataset_.read_block(row, column, rows, columns);
    const bool has_mirror = is_symmetric && row != column;
    const Matrix mirror = has_mirror ? dataset_.read_block(column, row, columns, rows) : Matrix();
    const bool is_zero = is_all_zero(tile);
    with_place(dataset_.place(), [&] {
      if (is_symmetric && row == column) {
        tile = is_library_
                   ? checked_symmetric(std::move(tile), row)
                   : covariance::checked_covariance(std::move(tile), row, VARIANCE_ROUNDING);
        deviations_.segment(row, rows) = tile.diagonal().cwiseAbs().cwiseSqrt();
      } else if (!is_zero) {
        require_finite(tile, row, column);
      }
      if (has_mirror && !(is_zero && is_all_zero(mirror))) {
        require_mirror(tile, mirror, deviations_.segment(row, rows),
                       deviations_.segment(column, columns), row, column);
      }
    });
    if (!is_zero) visit_({block_.row + row, block_.column + column, std::move(tile)});
  }

  // Eigen's isZero is not vectorised. The first entry settles it for most tiles that are not.
  static bool is_all_zero(const Matrix& tile) { return tile(0, 0) == 0 && tile.lpNorm<1>() == 0; }

  Hdf5Dataset dataset_;
  const StoredBlock& block_;
  bool is_library_;
  const covariance::Prior::Visitor& visit_;
  Vector deviations_;
};

class PriorInFile : public covariance::Prior {
 public:
  PriorInFile(Hdf5Group file, std::vector<StoredBlock> blocks)
      : file_(std::move(file)), blocks_(std::move(blocks)) {}

  void for_each_block(const Visitor& visit) const override {
    // A negative variance is a mistake in a user's own M, but an evaluated library is used as
    // given.
    const bool is_library = file_.text_attribute("command") == "import";
    for (const StoredBlock& block : blocks_) {
      TileReader(file_.dataset(block.path), block, is_library, visit).read_all();
    }
  }

 private:
  Hdf5Group file_;
  std::vector<StoredBlock> blocks_;
};

StoredBlock locate_block(const Hdf5Group& file, const std::string& path, Index parameters) {
  const Hdf5Dataset dataset = file.dataset(path);
  const Shape shape = dataset.shape();
  const auto row = dataset.integer_attribute("row"), column = dataset.integer_attribute("col");
  if (!row || !column) {
    throw InputError::at(dataset.place(), "a block needs the attributes \"row\" and \"col\"");
  }
  if (shape.size() != 2) {
    throw InputError::at(dataset.place(), "is {}, not a matrix", shape_text(shape));
  }
  const std::string where = fmt::format("{}: this {} block at row {}, col {}", dataset.place(),
                                        shape_text(shape), *row, *column);
  if (std::min({*row, *column, shape[0], shape[1]}) < 0 || *row > parameters - shape[0] ||
      *column > parameters - shape[1]) {
    throw InputError("{} lies outside M, which /sensitivity makes {}; both count from 0", where,
                     shape_text({parameters, parameters}));
  }
  if (*row == *column ? shape[0] != shape[1] : *row + shape[0] > *column) {
    throw InputError("{} is neither a square on the diagonal nor wholly above it", where);
  }
  return {path, *row, *column, shape[0], shape[1]};
}

// An overlap would count twice. The blocks are sorted by row.
void require_no_overlap(const Hdf5Group& file, const std::vector<StoredBlock>& blocks) {
  // By their first columns, blocks that may reach down to the present row. No two share a column.
  std::map<Index, const StoredBlock*> open;
  for (const StoredBlock& block : blocks) {
    auto other = open.upper_bound(block.column);
    if (other != open.begin()) --other;
    while (other != open.end() && other->first < block.column + block.columns) {
      const StoredBlock& earlier = *other->second;
      if (earlier.row + earlier.rows <= block.row) {
        other = open.erase(other);
      } else if (earlier.column + earlier.columns > block.column) {
        throw InputError::at(file.dataset(block.path).place(), "overlaps /{}", earlier.path);
      } else {
        ++other;
      }
    }
    open.emplace(block.column, &block);
  }
}

}  // namespace

std::shared_ptr<const covariance::Prior> open_prior(const Hdf5Group& file, Index parameters) {
  std::vector<StoredBlock> blocks;
  if (file.has_group(PRIOR)) {
    for (const std::string& name : file.group(PRIOR).members()) {
      StoredBlock block = locate_block(file, fmt::format("{}/{}", PRIOR, name), parameters);
      if (block.rows > 0 && block.columns > 0) blocks.push_back(std::move(block));
    }
    if (blocks.empty()) throw InputError::at(file.group(PRIOR).place(), "has no blocks");
    std::ranges::sort(blocks, {}, [](const StoredBlock& b) { return std::pair(b.row, b.column); });
    require_no_overlap(file, blocks);
  } else {
    const Hdf5Dataset dataset = file.dataset(PRIOR);
    if (dataset.shape() != Shape{parameters, parameters}) {
      throw InputError::at(dataset.place(), "is {}, but the {} columns of /sensitivity call for {}",
                           shape_text(dataset.shape()), parameters,
                           shape_text({parameters, parameters}));
    }
    blocks.push_back({PRIOR, 0, 0, parameters, parameters});
  }
  return std::make_shared<PriorInFile>(file, std::move(blocks));
}

void write_prior(const Hdf5Group& file, const covariance::Prior& prior) {
  const Hdf5Group group = file.create_group(PRIOR);
  prior.for_each_block([&](const covariance::PriorBlock& block) {
    const Hdf5Dataset dataset =
        group.write(fmt::format("{}_{}", block.row, block.column), block.values);
    dataset.set_attribute("row", block.row);
    dataset.set_attribute("col", block.column);
  });
}

}  // namespace abic::io
