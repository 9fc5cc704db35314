#include "abic/core/block_diagonal.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <span>

#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "abic/core/memory.h"

namespace abic {
namespace {

using Block = BlockDiagonal::Block;
using DisjointSets = boost::disjoint_sets_with_storage<>;

constexpr Index NONE = -1;
// Memory is asked for in steps of so many entries, since asking costs more than a small block does.
constexpr Index MEMORY_STEP = 4'000'000;

void require_entries(Index count) {
  if (count < MEMORY_STEP) return;
  require_memory(static_cast<double>(count) * sizeof(double), "a covariance of so many entries");
}

void join_linked(const Tile& tile, DisjointSets& sets) {
  // The leader that each column had when last seen spares most entries a search.
  std::vector<Index> seen_leaders(tile.values.cols(), NONE);
  for (Index i = 0; i < tile.values.rows(); ++i) {
    auto leader = static_cast<Index>(sets.find_set(tile.row + i));
    const double* const row = tile.values.row(i).data();
    for (Index j = 0; j < tile.values.cols(); ++j) {
      if (seen_leaders[j] == leader || row[j] == 0) continue;
      sets.union_set(tile.column + j, leader);
      leader = static_cast<Index>(sets.find_set(leader));
      seen_leaders[j] = leader;
    }
  }
}

// Blocks for whole sets, with no values yet, and each row's block and its position there.
struct Layout {
  Layout(DisjointSets& sets, Index size, Index least_rows) : block(size), position(size) {
    std::vector<Index> set_sizes(size, 0), block_of_leader(size, NONE);
    for (Index i = 0; i < size; ++i) ++set_sizes[sets.find_set(i)];
    Index last_rows = least_rows;
    for (Index i = 0; i < size; ++i) {
      const auto leader = sets.find_set(i);
      if (block_of_leader[leader] == NONE) {
        if (last_rows >= least_rows || set_sizes[leader] >= least_rows) {
          blocks.emplace_back();
          last_rows = 0;
        }
        block_of_leader[leader] = std::ssize(blocks) - 1;
        last_rows += set_sizes[leader];
      }
      block[i] = block_of_leader[leader];
      position[i] = std::ssize(blocks[block[i]].rows);
      blocks[block[i]].rows.push_back(i);
    }
  }

  void fill_with_zeros() {
    Index entries = 0;
    for (const Block& one : blocks) entries += std::ssize(one.rows) * std::ssize(one.rows);
    require_entries(entries);
    for (Block& one : blocks) one.values.setZero(std::ssize(one.rows), std::ssize(one.rows));
  }
  double* values_in_row(Index row) { return &blocks[block[row]].values(position[row], 0); }

  std::vector<Block> blocks;
  std::vector<Index> block, position;
};

std::vector<Block> blocks_of(Index size, std::span<Tile> tiles) {
  DisjointSets sets(size);
  for (const Tile& tile : tiles) join_linked(tile, sets);
  Layout layout(sets, size, 1);
  if (layout.blocks.size() == 1 && tiles.size() == 1 && tiles[0].values.size() == size * size) {
    layout.blocks[0].values = std::move(tiles[0].values);
    return std::move(layout.blocks);
  }
  layout.fill_with_zeros();
  for (const Tile& tile : tiles) {
    for (Index i = 0; i < tile.values.rows(); ++i) {
      double* const values = layout.values_in_row(tile.row + i);
      const double* const row = tile.values.row(i).data();
      for (Index j = 0; j < tile.values.cols(); ++j) {
        if (row[j] != 0) values[layout.position[tile.column + j]] = row[j];
      }
    }
  }
  return std::move(layout.blocks);
}

}  // namespace

std::vector<Tile> nonzero_tiles(Index rows, Index columns, const PartReader& read, Index tile_rows,
                                Index tile_columns) {
  std::vector<Tile> tiles;
  Index allowed = MEMORY_STEP;
  for (Index row = 0; row < rows; row += tile_rows) {
    for (Index column = 0; column < columns; column += tile_columns) {
      throw_if_stopped();
      const Index height = std::min(tile_rows, rows - row);
      const Index width = std::min(tile_columns, columns - column);
      if (height * width > allowed) {
        allowed = std::max(MEMORY_STEP, height * width);
        require_entries(allowed);
      }
      Matrix values = read(row, column, height, width);
      if (values.lpNorm<1>() == 0) continue;
      allowed -= values.size();
      tiles.push_back({row, column, std::move(values)});
    }
  }
  return tiles;
}

BlockDiagonal::SharedBlocks BlockDiagonal::shared(std::vector<Block> blocks) {
  return std::make_shared<const std::vector<Block>>(std::move(blocks));
}

BlockDiagonal::SharedBlocks BlockDiagonal::no_blocks() {
  static const SharedBlocks none = shared({});
  return none;
}

BlockDiagonal::BlockDiagonal(Matrix square) : size_(square.rows()) {
  Tile whole{0, 0, std::move(square)};
  blocks_ = shared(blocks_of(size_, {&whole, 1}));
}

BlockDiagonal::BlockDiagonal(Index size, std::vector<Tile> tiles)
    : size_(size), blocks_(shared(blocks_of(size, tiles))) {}

BlockDiagonal BlockDiagonal::of_blocks(Index size, std::vector<Block> blocks) {
  std::ranges::sort(blocks, {}, [](const Block& block) { return block.rows.front(); });
  BlockDiagonal matrix;
  matrix.size_ = size;
  matrix.blocks_ = shared(std::move(blocks));
  return matrix;
}

BlockDiagonal BlockDiagonal::of_diagonal(const Vector& diagonal) {
  return sum(diagonal, {});
}

BlockDiagonal BlockDiagonal::sum(const Vector& diagonal, const std::vector<Weighted>& terms,
                                 Index least_rows) {
  DisjointSets sets(diagonal.size());
  for (const Weighted& term : terms) {
    for (const Block& block : term.matrix.blocks()) {
      if (term.weight == 0) break;
      for (const Index i : block.rows) sets.union_set(i, block.rows.front());
    }
  }
  Layout layout(sets, diagonal.size(), least_rows);
  layout.fill_with_zeros();
  for (Index i = 0; i < diagonal.size(); ++i) {
    layout.values_in_row(i)[layout.position[i]] = diagonal[i];
  }
  for (const Weighted& term : terms) {
    for (const auto& [rows, values] : term.matrix.blocks()) {
      if (term.weight == 0) break;
      Matrix& whole = layout.blocks[layout.block[rows.front()]].values;
      const Index first = layout.position[rows.front()], count = std::ssize(rows);
      if (layout.position[rows.back()] == first + count - 1) {
        whole.block(first, first, count, count) += term.weight * values;
        continue;
      }
      std::vector<Index> positions(count);
      std::ranges::transform(rows, positions.begin(), [&](Index i) { return layout.position[i]; });
      whole(positions, positions) += term.weight * values;
    }
  }
  return of_blocks(diagonal.size(), std::move(layout.blocks));
}

Vector BlockDiagonal::diagonal() const {
  Vector entries(size_);
  for (const auto& [rows, values] : blocks()) entries(rows) = values.diagonal();
  return entries;
}

std::optional<Vector> BlockDiagonal::inverse_diagonal() const {
  Vector entries(size_);
  for (const auto& [rows, values] : blocks()) {
    const std::optional<Cholesky> factor = Cholesky::of(values);
    if (!factor) return std::nullopt;
    entries(rows) = factor->inverse_diagonal();
  }
  return entries;
}

Matrix BlockDiagonal::dense() const {
  Matrix whole = Matrix::Zero(size_, size_);
  add_to(whole);
  return whole;
}

void BlockDiagonal::add_to(Matrix& sum, double weight) const {
  for (const auto& [rows, values] : blocks()) {
    const Index first = rows.front(), count = std::ssize(rows);
    if (rows.back() == first + count - 1) {
      sum.block(first, first, count, count) += weight * values;
    } else {
      sum(rows, rows) += weight * values;
    }
  }
}

Matrix BlockDiagonal::times(const MatrixView& columns) const {
  Matrix product(size_, columns.cols());
  for (const auto& [rows, values] : blocks()) {
    const Matrix part = values * Matrix(columns(rows, Eigen::indexing::all));
    product(rows, Eigen::indexing::all) = part;
  }
  return product;
}

BlockDiagonal BlockDiagonal::among(const std::vector<Index>& used) const {
  std::vector<Index> renumbered(size_, NONE);
  for (Index i = 0; i < std::ssize(used); ++i) renumbered[used[i]] = i;
  std::vector<Block> parts;
  for (const auto& [rows, values] : blocks()) {
    std::vector<Index> kept, new_rows;
    for (Index i = 0; i < std::ssize(rows); ++i) {
      if (renumbered[rows[i]] == NONE) continue;
      kept.push_back(i);
      new_rows.push_back(renumbered[rows[i]]);
    }
    if (kept.empty()) continue;
    Block block{std::move(new_rows), values(kept, kept)};
    if (kept.size() == rows.size()) {
      parts.push_back(std::move(block));
      continue;
    }
    // What is left of a block may fall apart.
    Tile whole{0, 0, std::move(block.values)};
    for (Block& piece : blocks_of(std::ssize(kept), {&whole, 1})) {
      for (Index& row : piece.rows) row = block.rows[row];
      parts.push_back(std::move(piece));
    }
  }
  return of_blocks(std::ssize(used), std::move(parts));
}

BlockDiagonal operator+(const BlockDiagonal& left, const BlockDiagonal& right) {
  return BlockDiagonal::sum(Vector::Zero(left.size()), {{1, left}, {1, right}});
}

BlockDiagonal operator*(double weight, const BlockDiagonal& matrix) {
  return BlockDiagonal::sum(Vector::Zero(matrix.size()), {{weight, matrix}});
}

std::vector<Index> complement(const std::vector<Index>& positions, Index size) {
  std::vector<bool> is_listed(size, false);
  for (const Index i : positions) is_listed[i] = true;
  std::vector<Index> others;
  for (Index i = 0; i < size; ++i) {
    if (!is_listed[i]) others.push_back(i);
  }
  return others;
}

}  // namespace abic
