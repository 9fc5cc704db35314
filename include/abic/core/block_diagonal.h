// A square matrix, held as the blocks of its connected sets of rows. A dense matrix is one block,
// and a diagonal one has a block for each row. A block's rows need not be neighbours.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "abic/core/matrix.h"

namespace abic {

// A rectangle of a larger matrix, with the row and the column at which it begins.
struct Tile {
  Index row = 0;
  Index column = 0;
  Matrix values;
};

// Gives the part of a matrix that has this first row and column, and this many rows and columns.
using PartReader = std::function<Matrix(Index, Index, Index, Index)>;

// Reads a matrix in tiles, and keeps those that are not zero. The reader may give an empty matrix
// for a tile that it knows to be zero. Throws InputError if the others do not fit in memory.
std::vector<Tile> nonzero_tiles(Index rows, Index columns, const PartReader& read,
                                Index tile_rows = 64, Index tile_columns = 1024);

class BlockDiagonal {
 public:
  struct Block {
    // They rise, and each row of the matrix is in one block.
    std::vector<Index> rows;
    Matrix values;

    bool operator==(const Block&) const = default;
    template <class Archive>
    void serialize(Archive& archive) {
      archive(rows, values);
    }
  };
  struct Weighted {
    double weight;
    const BlockDiagonal& matrix;
  };

  BlockDiagonal() = default;
  // These two are implicit, since they change only how a matrix is held.
  BlockDiagonal(Matrix square);
  template <class Derived>
  BlockDiagonal(const Eigen::EigenBase<Derived>& square) : BlockDiagonal(Matrix(square)) {}
  // The tiles do not overlap, and what none covers is zero.
  BlockDiagonal(Index size, std::vector<Tile> tiles);
  // The blocks may come in any order.
  static BlockDiagonal of_blocks(Index size, std::vector<Block> blocks);
  static BlockDiagonal of_diagonal(const Vector& diagonal);
  // A diagonal plus weighted matrices. Sets are joined into blocks of at least `least_rows` rows.
  static BlockDiagonal sum(const Vector& diagonal, const std::vector<Weighted>& terms,
                           Index least_rows = 1);

  Index size() const { return size_; }
  // In the order of their first rows.
  const std::vector<Block>& blocks() const { return *blocks_; }
  // Replaces each block's values by what `change` makes of them.
  template <class Change>
  void change_blocks(const Change& change) {
    std::vector<Block> changed;
    for (const auto& [rows, values] : blocks()) changed.push_back({rows, change(values)});
    blocks_ = shared(std::move(changed));
  }

  bool is_diagonal() const { return std::ssize(blocks()) == size_; }
  bool is_zero() const { return is_diagonal() && diagonal().isZero(0); }
  Vector diagonal() const;
  // Nothing if the matrix is not positive definite.
  std::optional<Vector> inverse_diagonal() const;
  Matrix dense() const;
  void add_to(Matrix& sum, double weight = 1) const;
  Matrix times(const MatrixView& columns) const;
  // The rows and columns at these positions, which rise.
  BlockDiagonal among(const std::vector<Index>& used) const;

  bool operator==(const BlockDiagonal& other) const { return blocks() == other.blocks(); }
  template <class Archive>
  void save(Archive& archive) const {
    archive(size_, blocks());
  }
  template <class Archive>
  void load(Archive& archive) {
    std::vector<Block> loaded;
    archive(size_, loaded);
    blocks_ = shared(std::move(loaded));
  }

 private:
  // Copies of a matrix share its blocks, which never change.
  using SharedBlocks = std::shared_ptr<const std::vector<Block>>;
  static SharedBlocks shared(std::vector<Block> blocks);
  static SharedBlocks no_blocks();

  Index size_ = 0;
  SharedBlocks blocks_ = no_blocks();
};

BlockDiagonal operator+(const BlockDiagonal& left, const BlockDiagonal& right);
BlockDiagonal operator*(double weight, const BlockDiagonal& matrix);

// The positions below `size` that are not among `positions`, rising.
std::vector<Index> complement(const std::vector<Index>& positions, Index size);

}  // namespace abic
