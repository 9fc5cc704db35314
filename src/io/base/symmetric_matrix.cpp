#include "abic/io/base/symmetric_matrix.h"

#include "abic/core/matrix_checks.h"
#include "abic/core/names.h"
#include "abic/io/base/table.h"

namespace abic::io {

NamedMatrix read_symmetric_matrix(const std::filesystem::path& path) {
  NumberTable table = read_number_table(path);
  return with_place(path.string(), [&] {
    if (table.values.rows() != table.values.cols()) {
      throw InputError("has {} rows and {} columns of numbers, but must be square",
                       table.values.rows(), table.values.cols());
    }
    if (table.row_names.empty()) table.row_names = table.column_names;
    if (!table.column_names.empty() && table.column_names != table.row_names) {
      const std::vector<Index> columns =
          order_by_name(table.row_names, table.column_names, "column");
      table.values = table.values(Eigen::indexing::all, columns).eval();
    }
    return NamedMatrix{std::move(table.row_names), checked_symmetric(std::move(table.values))};
  });
}

}  // namespace abic::io
