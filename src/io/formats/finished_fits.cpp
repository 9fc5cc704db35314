#include "abic/io/formats/finished_fits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "abic/core/limits.h"
#include "abic/io/base/table.h"

namespace abic::io {
namespace {

struct ObservableColumns {
  Index value;
  Index error;
};

// Each column NAME that has a column for its error beside it.
std::vector<ObservableColumns> find_observables(const Table& table) {
  std::vector<ObservableColumns> found;
  for (Index column = 0; column < std::ssize(table.header()); ++column) {
    for (const char* ending : {"_sd", "_err", "_error"}) {
      if (const std::optional<Index> error = table.find_column(table.header()[column] + ending)) {
        found.push_back({column, *error});
        break;
      }
    }
  }
  return found;
}

double non_negative(const Table& table, Index row, Index column) {
  const double value = table.number(row, column);
  if (value < 0) throw table.error(row, column, "must not be negative");
  return value;
}

double count(const Table& table, Index row, Index column) {
  const double value = non_negative(table, row, column);
  if (value != std::round(value) || value > 1e9) {
    throw table.error(row, column, "must be a whole number, up to 1e9");
  }
  return value;
}

}  // namespace

average::FinishedFits read_finished_fits(const JobValue& source, std::vector<std::string>& notes) {
  const Table table = Table::read(source, {"model", "chi2", "k", "cut", "dof", "probability"});
  const Index chi2 = table.column("chi2"), k = table.column("k"), cut = table.column("cut");
  const std::optional<Index> model = table.find_column("model"), dof = table.find_column("dof"),
                             probability = table.find_column("probability");
  if (table.rows() > limits::CANDIDATES || std::ssize(table.header()) > 3 * limits::OBSERVABLES) {
    throw InputError::at(table.source(), "is above the limit of {} fits, or of {} columns",
                         limits::CANDIDATES, 3 * limits::OBSERVABLES);
  }
  const std::vector<ObservableColumns> observables = find_observables(table);
  if (observables.empty()) {
    throw InputError::at(table.source(),
                         "has no observable: each needs two columns, as in E0 and E0_sd");
  }

  average::FinishedFits fits;
  std::set<std::optional<Index>> used = {chi2, k, cut, model, dof, probability};
  for (const auto [value, error] : observables) {
    fits.observables.push_back(table.header()[value]);
    used.insert({value, error});
  }
  std::vector<std::string_view> unused;
  for (Index column = 0; column < std::ssize(table.header()); ++column) {
    if (!used.contains(column)) unused.push_back(table.header()[column]);
  }
  if (!unused.empty()) {
    notes.push_back(fmt::format("These columns are not used: {}.", fmt::join(unused, ", ")));
  }

  fits.table.values.setConstant(table.rows(),
                                average::FitTable::columns_for(std::ssize(observables)), NAN);
  fits.table.probabilities.setOnes(table.rows());
  for (Index row = 0; row < table.rows(); ++row) {
    fits.names.push_back(model ? table.text(row, *model) : fmt::format("fit {}", row + 1));
    double* values = &fits.table.values(row, 0);
    values[average::FitTable::FAILURE] = 0;
    values[average::FitTable::K] = count(table, row, k);
    values[average::FitTable::CUT] = count(table, row, cut);
    if (dof) values[average::FitTable::DOF] = table.number(row, *dof);
    values[average::FitTable::CHI2] = non_negative(table, row, chi2);
    values += average::FitTable::ESTIMATES;
    for (const auto [value, error] : observables) {
      *values++ = table.number(row, value);
      *values++ = non_negative(table, row, error);
    }
    if (!probability) continue;
    fits.table.probabilities[row] = table.number(row, *probability);
    if (fits.table.probabilities[row] <= 0) {
      throw table.error(row, *probability, "must be positive");
    }
  }
  return fits;
}

}  // namespace abic::io
