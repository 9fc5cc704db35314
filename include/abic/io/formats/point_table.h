// A table with one point to a row: its variables, its mean, and perhaps its standard error.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "abic/average/data.h"
#include "abic/average/input_spec.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/table.h"

namespace abic::io {

struct PointColumns {
  std::string mean = "mean";
  std::string sd = "sd";
  // If there are none, they are the other columns of numbers, with x first.
  std::vector<std::string> variables = {};
  // Every name that the models' formulas use.
  std::set<std::string, std::less<>> in_formulas = {};
  // The job's tables of that name: the column of a variable's errors, and which points share one.
  std::optional<JobValue> errors = {};
  std::optional<JobValue> shared = {};
  // False if the means come from elsewhere. The table then gives only variables, if any.
  bool has_means = true;
  // Further columns that the job uses.
  std::set<Index> used = {};

  // Those that the table's header is known by.
  std::vector<std::string_view> known() const;
};

// The points are one series, with this name. A `covariance`, as a file's name or arrays, takes the
// place of the standard errors. The points' names and the errors of variables go to `inputs`, and
// the columns that go unused are named in `notes`.
average::MeanData read_points(const Table& table, const std::string& series,
                              const PointColumns& columns,
                              const std::optional<JobValue>& covariance, average::InputSpec& inputs,
                              std::vector<std::string>& notes);

}  // namespace abic::io
