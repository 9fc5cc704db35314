// Makes a problem of benchmarks and either nuclear data or plain matrices.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "abic/covariance/problem.h"
#include "abic/nuclear/benchmarks.h"
#include "abic/nuclear/factors.h"
#include "abic/nuclear/missing.h"
#include "abic/nuclear/prior_review.h"
#include "abic/nuclear/systems.h"

namespace abic::nuclear {

struct TargetSpec {
  std::string name;
  SystemSpec system;
  // By default, the value that comes with the sensitivities.
  std::optional<double> calculated = {};
  // In the same units. It comes with the sensitivities only if the value does.
  std::optional<double> calculated_sd = {};
  // The group of experiments whose method error it shares, or empty text.
  std::string group = {};
};

// One file of covariances, and what the user says of all its sets.
struct CovarianceSpec {
  // Only a library uses the filter.
  std::function<std::vector<CovarianceSet>(const BlockFilter&)> load;
  // Whether it may hold far more nuclides than the problem has.
  bool is_library = false;
  std::optional<bool> is_absolute = {};
  std::optional<int> isomer = {};
};

struct NuclearData {
  // One for each benchmark. A benchmark with no calculated value gets that of its sensitivities.
  std::vector<SystemSpec> experiments;
  std::vector<TargetSpec> targets;
  std::vector<CovarianceSpec> covariances;
  Aliases aliases;
  // The relative sd of a reaction with no covariance; 0 leaves such reactions out.
  double missing_sd = DEFAULT_MISSING_SD;
  // Those of an earlier adjustment, which the calculated values do not have yet.
  std::optional<Factors> factors = {};
};

// For parameters that are not nuclear data, or that are matched already.
struct PlainMatrices {
  // G above g.
  Matrix sensitivity;
  Matrix prior_covariance;
  // These have no sensitivities to load.
  std::vector<TargetSpec> targets;
  // It may be empty.
  std::vector<std::string> parameter_names;
  // Each experiment's response as the user names it, or empty text. The list too may be empty.
  std::vector<std::string> responses = {};
};

struct ImportSpec {
  // It may be empty.
  BenchmarkSet experiments;
  std::variant<NuclearData, PlainMatrices> data;
  // Where the user stated the spec, for messages.
  std::string place;
  // What its reader has to tell the user. The result's notes begin with these.
  std::vector<std::string> notes;
  // The files that are read, for the problem's provenance.
  std::vector<covariance::InputFile> files = {};
};

// Checks all that can be checked without loading sensitivities and covariances.
void validate(const ImportSpec& spec);

struct ImportResults {
  // It has a provenance, and M as the library gives it.
  std::shared_ptr<const covariance::Problem> problem;
  PriorReview prior_review;
  // What the user should know.
  std::vector<std::string> notes;
};

// The spec must be valid.
ImportResults import_problem(ImportSpec spec);

}  // namespace abic::nuclear
