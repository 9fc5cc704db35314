#include "abic/nuclear/covariances.h"

#include <algorithm>

namespace abic::nuclear {
namespace {

template <class Value>
std::map<Reaction, Value> with_isomer(std::map<Reaction, Value> by_reaction, int isomer) {
  std::map<Reaction, Value> renamed;
  for (auto& [reaction, value] : by_reaction) {
    renamed.emplace(Reaction{{reaction.nuclide.zaid, isomer}, reaction.mt}, std::move(value));
  }
  return renamed;
}

}  // namespace

double CovarianceBlock::sum() const {
  double total = 0;
  for (const Band& band : bands) total += band.values.sum();
  return total;
}

double CovarianceBlock::largest_entry() const {
  double largest = 0;
  for (const Band& band : bands) largest = std::max(largest, band.values.cwiseAbs().maxCoeff());
  return largest;
}

Matrix CovarianceBlock::dense(Index groups) const {
  Matrix matrix = Matrix::Zero(groups, groups);
  for (const Band& band : bands) {
    matrix.row(band.row).segment(band.first_column, band.values.size()) = band.values;
  }
  return matrix;
}

void CovarianceSet::set_isomer(int isomer) {
  for (auto& [mat, nuclide] : materials) nuclide.isomer = isomer;
  for (CovarianceBlock& block : blocks) {
    block.rows.nuclide.isomer = isomer;
    if (!block.column_mat) block.columns.nuclide.isomer = isomer;
  }
  group_values = with_isomer(std::move(group_values), isomer);
  lumps = with_isomer(std::move(lumps), isomer);
}

}  // namespace abic::nuclear
