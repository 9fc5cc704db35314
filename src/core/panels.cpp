#include "abic/core/panels.h"

#include <algorithm>

#include "abic/core/batch.h"
#include "core/batch_product.h"

namespace abic {

Panels::Panels(const MatrixView& block, Index top, Index left)
    : top_(top), rows_(block.rows()), columns_(block.cols()), panels_(left / BATCH_STEP) {
  const auto columns_from = [&](Index column) {
    return block.middleCols(column, std::min(BATCH_STEP, block.cols() - column));
  };
  Index position = 0;
  for (Index column = 0; column < block.cols(); column += BATCH_STEP) {
    Index first = 0, end = block.rows();
    while (first < end && columns_from(column).row(first).isZero(0)) ++first;
    while (first < end && columns_from(column).row(end - 1).isZero(0)) --end;
    panels_.push_back({top + first, top + end, position});
    position += end - first;
  }
  values_.resize(position, BATCH_STEP);
  for (Index column = 0; column < block.cols(); column += BATCH_STEP) {
    const Panel& panel = panels_[(left + column) / BATCH_STEP];
    const auto columns = columns_from(column);
    auto values = values_.middleRows(panel.position, panel.end - panel.first);
    values.leftCols(columns.cols()) = columns.middleRows(panel.first - top, values.rows());
    values.rightCols(BATCH_STEP - columns.cols()).setZero();
  }
}

Matrix Panels::dense() const {
  Matrix block = Matrix::Zero(rows_, columns_);
  auto panel = panels_.end() - batch_width(columns_) / BATCH_STEP;
  for (Index column = 0; column < columns_; column += BATCH_STEP, ++panel) {
    const Index height = panel->end - panel->first, width = std::min(BATCH_STEP, columns_ - column);
    block.block(panel->first - top_, column, height, width) =
        values_.block(panel->position, 0, height, width);
  }
  return block;
}

void Panels::multiply(const MatrixView& rows, Index columns, Matrix& result) const {
  const Index width = batch_width(columns);
  // Eigen's resize divides to check for overflow, which costs as much as a small product.
  if (result.rows() != rows.rows() || result.cols() != width) result.resize(rows.rows(), width);
  compute_product(rows, width, false, result);
}

void Panels::add_product(const MatrixView& rows, Matrix& sum) const {
  compute_product(rows, BATCH_STEP * std::ssize(panels_), true, sum);
}

void Panels::compute_product(const MatrixView& rows, Index width, bool adds, Matrix& result) const {
  if (rows.rows() == 0) return;
  for (Index column = 0; column < width; column += BATCH_STEP) {
    const Panel& panel = panels_[column / BATCH_STEP];
    const Index end = std::min(panel.end, rows.cols()), first = std::min(panel.first, end);
    compute({rows.data() + first, rows.rows(), end - first, rows.outerStride(),
             values_.data() + panel.position * BATCH_STEP, BATCH_STEP, result.data() + column,
             result.cols(), adds});
  }
}

}  // namespace abic
