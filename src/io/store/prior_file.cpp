#include <algorithm>

#include "abic/core/error.h"
#include "abic/core/interruption.h"

#include "abic/core/matrix_checks.h"
#include "abic/covariance/checks.h"
#include "abic/io/store/input_files.h"
#include "io/store/problem_source.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;
using covariance::Prior;

// The side of a tile of M. Its rows are long enough for efficient reads, and a few tiles take
// little memory.
constexpr Index TILE = 720;
// Processing a library leaves some variances this far below zero, as a share of their neighbours.
constexpr double VARIANCE_ROUNDING = 1e-8;

// Goes through one block in tiles, and skips those that are zero.
class TileReader {
 public:
  TileReader(const StoredBlock& block, const Prior::Visitor& visit, CheckedTiles& checked)
      : block_(block),
        rows_(block.shape.shape[0]),
        columns_(block.shape.shape[1]),
        visit_(visit),
        checked_(checked),
        deviations_(Vector::Zero(rows_)) {}

  void read_all() {
    const bool is_diagonal = block_.shape.is_diagonal();
    // Upwards, so that the variances which scale a tile's asymmetry are known by then.
    for (Index row = (rows_ - 1) / TILE * TILE; row >= 0; row -= TILE) {
      for (Index column = is_diagonal ? row : 0; column < columns_; column += TILE) {
        throw_if_stopped();
        read_tile(row, column, is_diagonal);
      }
    }
  }

 private:
  void read_tile(Index row, Index column, bool is_symmetric) {
    const std::pair corner(block_.shape.row + row, block_.shape.column + column);
    const auto known = checked_.find(corner);
    if (known != checked_.end() && known->second == TileContent::zeros) return;
    const Index rows = std::min(TILE, rows_ - row);
    const Index columns = std::min(TILE, columns_ - column);
    Matrix tile = block_.read(row, column, rows, columns);
    // The check of a tile on the diagonal also mends its rounding.
    if (known != checked_.end() && !(is_symmetric && row == column)) {
      return visit_({corner.first, corner.second, std::move(tile)});
    }
    const bool has_mirror = is_symmetric && row != column;
    const Matrix mirror = has_mirror ? block_.read(column, row, columns, rows) : Matrix();
    const bool is_zero = is_all_zero(tile);
    with_place(block_.place, [&] {
      if (is_symmetric && row == column) {
        tile = block_.is_library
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
    checked_[corner] = is_zero ? TileContent::zeros : TileContent::values;
    if (!is_zero) visit_({corner.first, corner.second, std::move(tile)});
  }

  // Eigen's isZero is not vectorised. The first entry settles it for most tiles that are not.
  static bool is_all_zero(const Matrix& tile) { return tile(0, 0) == 0 && tile.lpNorm<1>() == 0; }

  const StoredBlock& block_;
  Index rows_, columns_;
  const Prior::Visitor& visit_;
  CheckedTiles& checked_;
  Vector deviations_;
};

void visit_file(const Hdf5Group& file, const std::vector<covariance::BlockShape>& blocks,
                const Prior::Visitor& visit, CheckedTiles& checked) {
  const std::optional<std::string> command = file.text_attribute("command");
  const bool is_library = command == "import" || command == "adjust";
  for (const covariance::BlockShape& block : blocks) {
    const Hdf5Dataset dataset = file.dataset(block.path);
    const auto read = std::bind_front(&Hdf5Dataset::read_block, &dataset);
    for_each_tile({block, dataset.place(), read, is_library}, visit, checked);
  }
}

// A result may outlive its problem file, or be saved after a sweep has rewritten it. So the file
// is open only during a visit, and must then be what it was at first.
class PriorInFile : public Prior {
 public:
  PriorInFile(const fs::path& path, std::vector<covariance::BlockShape> blocks)
      : path_(path),
        absolute_(fs::absolute(path)),
        stamp_(stamp_of(absolute_)),
        blocks_(std::move(blocks)) {}

  void for_each_block(const Visitor& visit) const override {
    if (stamp_of(absolute_) != stamp_) {
      throw InputError::at(path_.string(),
                           "was changed or removed after it was read, and its M is still needed");
    }
    // Messages keep the user's own spelling, unless the working folder has changed.
    const fs::path& path = fs::absolute(path_) == absolute_ ? path_ : absolute_;
    visit_file(Hdf5File::open(path), blocks_, visit, checked_);
  }

 private:
  fs::path path_, absolute_;
  FileStamp stamp_;
  std::vector<covariance::BlockShape> blocks_;
  mutable CheckedTiles checked_;
};

class TiledPrior : public Prior {
 public:
  TiledPrior(std::shared_ptr<const Prior> whole, std::string place)
      : whole_(std::move(whole)), place_(std::move(place)) {}

  void for_each_block(const Visitor& visit) const override {
    whole_->for_each_block([&](const covariance::PriorBlock& block) {
      const Matrix& values = block.values;
      if (values.size() == 0) return;
      const covariance::BlockShape shape{
          "", block.row, block.column, {values.rows(), values.cols()}};
      for_each_tile({shape, place_, part_reader(values), true}, visit, checked_);
    });
  }

 private:
  std::shared_ptr<const Prior> whole_;
  std::string place_;
  mutable CheckedTiles checked_;
};

}  // namespace

PartReader part_reader(const MatrixView& values) {
  return [values](Index row, Index column, Index rows, Index columns) -> Matrix {
    return values.block(row, column, rows, columns);
  };
}

void for_each_tile(const StoredBlock& block, const Prior::Visitor& visit, CheckedTiles& checked) {
  TileReader(block, visit, checked).read_all();
}

std::shared_ptr<const Prior> prior_in_file(const fs::path& path, const Hdf5Group& file,
                                           std::vector<covariance::BlockShape> blocks) {
  Index entries = 0;
  for (const covariance::BlockShape& block : blocks) entries += block.shape[0] * block.shape[1];
  if (entries > TILE * TILE) return std::make_shared<PriorInFile>(path, std::move(blocks));
  std::vector<covariance::PriorBlock> tiles;
  CheckedTiles checked;
  visit_file(
      file, blocks, [&](const covariance::PriorBlock& tile) { tiles.push_back(tile); }, checked);
  return std::make_shared<covariance::PriorInMemory>(std::move(tiles));
}

std::shared_ptr<const Prior> tiled_prior(std::shared_ptr<const Prior> prior, std::string place) {
  return std::make_shared<TiledPrior>(std::move(prior), std::move(place));
}

void write_prior(const Hdf5Group& file, const covariance::Prior& prior) {
  const Hdf5Group group = file.create_group(PRIOR_PATH);
  prior.for_each_block([&](const covariance::PriorBlock& block) {
    const Hdf5Dataset dataset =
        group.write(fmt::format("{}_{}", block.row, block.column), block.values);
    dataset.set_attribute("row", block.row);
    dataset.set_attribute("col", block.column);
  });
}

}  // namespace abic::io
