#include "abic/core/panels.h"

#include <algorithm>

#include "abic/core/batch.h"
#include "core/batch_product.h"

namespace abic {

Panels::Panels(const MatrixView& matrix) : rows_(matrix.rows()), columns_(matrix.cols()) {
  const auto columns_from = [&](Index column) {
    return matrix.middleCols(column, std::min(BATCH_STEP, matrix.cols() - column));
  };
  Index position = 0;
  for (Index column = 0; column < matrix.cols(); column += BATCH_STEP) {
    Index first = 0, end = matrix.rows();
    while (first < end && columns_from(column).row(first).isZero(0)) ++first;
    while (first < end && columns_from(column).row(end - 1).isZero(0)) --end;
    panels_.push_back({first, end, position});
    position += end - first;
  }
  values_.setZero(position, BATCH_STEP);
  Index column = 0;
  for (const Panel& panel : panels_) {
    const auto columns = columns_from(column);
    const Index rows = panel.end - panel.first;
    values_.block(panel.position, 0, rows, columns.cols()) = columns.middleRows(panel.first, rows);
    column += BATCH_STEP;
  }
}

Matrix Panels::dense() const {
  Matrix matrix = Matrix::Zero(rows_, batch_width(columns_));
  Index column = 0;
  for (const Panel& panel : panels_) {
    const Index count = panel.end - panel.first;
    matrix.block(panel.first, column, count, BATCH_STEP) =
        values_.middleRows(panel.position, count);
    column += BATCH_STEP;
  }
  return matrix.leftCols(columns_);
}

void Panels::multiply(const MatrixView& rows, Index columns, Matrix& result) const {
  const Index width = batch_width(columns);
  // Eigen's resize divides to check for overflow, which costs as much as a small product.
  if (result.rows() != rows.rows() || result.cols() != width) result.resize(rows.rows(), width);
  for (Index column = 0; column < width; column += BATCH_STEP) {
    const Panel& panel = panels_[column / BATCH_STEP];
    const Index end = std::min(panel.end, rows.cols()), first = std::min(panel.first, end);
    compute({rows.data() + first, rows.rows(), end - first, rows.outerStride(),
             values_.data() + panel.position * BATCH_STEP, BATCH_STEP, result.data() + column,
             width});
  }
}

}  // namespace abic
