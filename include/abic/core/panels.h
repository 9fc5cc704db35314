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
  explicit Panels(const MatrixView& matrix);

  // `rows` times the matrix's first rows.cols() rows, in the first `columns` of `result`, which is
  // a batch. Each entry has the same bits however many rows and columns there are.
  void multiply(const MatrixView& rows, Index columns, Matrix& result) const;
  Matrix dense() const;
  // The numbers that it holds.
  Index storage() const { return values_.size(); }

 private:
  struct Panel {
    // The matrix's rows that it has, and where they begin in `values_`.
    Index first, end, position;
  };

  Index rows_ = 0;
  Index columns_ = 0;
  std::vector<Panel> panels_;
  Matrix values_;
};

}  // namespace abic
