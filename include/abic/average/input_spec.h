// The errors and correlations that a job states beside those of its points.
#pragma once

#include "abic/average/analysis.h"
#include "abic/average/first_results.h"

namespace abic::average {

// One measurement of a variable, which some points share.
struct VariableError {
  std::string variable;
  std::vector<Index> points;
  // At each of those points.
  std::vector<double> sds;
  std::optional<Reference> reference = {};
};

struct ConstantError {
  std::string name;
  double sd = 0;
  std::optional<Reference> reference = {};
};

// Between two constants, or two priors in each model that has both.
struct Correlation {
  std::string first;
  std::string second;
  double value = 0;
  std::string place;
};

// What has a Reference comes from the first results. Its mean already stands where an exact or a
// typed number would: among the points, the constants or the priors.
struct InputSpec {
  FirstResults results;
  // One for each point, or none.
  std::vector<Reference> means;
  // The points of a table have names.
  std::vector<std::string> point_names;
  std::vector<VariableError> variables;
  std::vector<ConstantError> constants;
  // A model's prior is one of these if it has just that mean and width.
  std::vector<Reference> priors;
  std::vector<Correlation> correlations;
};

// Gives the analysis its inputs and its correlated priors. Points that come from results get their
// covariance, given the inputs. Throws InputError for correlations that cannot hold or be used.
void add_inputs(const InputSpec& spec, Analysis& analysis, Observations& data,
                std::vector<std::string>& notes);

}  // namespace abic::average
