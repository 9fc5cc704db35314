// A matrix that many short lists of rows are multiplied by.
#pragma once

#include <vector>

#include "abic/core/matrix.h"

namespace abic {

// It is kept in panels of BATCH_STEP columns, without the zeros above and below each. So a product
// reads its memory once and in order, and a triangle takes half the time and space.
class Panels {
 public:
  Panels() = default;
  // The matrix is `block`, with `top` rows of zeros above it and `left` columns of them before it.
  // `left` is a multiple of BATCH_STEP.
  explicit Panels(const MatrixView& block, Index top = 0, Index left = 0);

  // `rows` times the matrix's first rows.cols() rows, in the first `columns` of `result`, which is
  // a batch. Each entry has the same bits however many rows and columns there are.
  void multiply(const MatrixView& rows, Index columns, Matrix& result) const;
  // Adds the same, with all its columns, to the first columns of a batch.
  void add_product(const MatrixView& rows, Matrix& sum) const;
  // The block.
  Matrix dense() const;
  // The numbers that it holds.
  Index storage() const { return values_.size(); }

 private:
  struct Panel {
    // The matrix's rows that it has, and where they begin in `values_`.
    Index first = 0, end = 0, position = 0;
  };

  void compute_product(const MatrixView& rows, Index width, bool adds, Matrix& result) const;

  Index top_ = 0;
  Index rows_ = 0;
  Index columns_ = 0;
  std::vector<Panel> panels_;
  Matrix values_;
};

}  // namespace abic
