// The largest inputs that abic takes. Each is checked before its memory is taken.
// docs/reference.md lists them for users.
#pragma once

#include <cstdint>

namespace abic::limits {

inline constexpr std::int64_t SAMPLES = 1'000'000'000'000'000;
inline constexpr std::int64_t JOB_FILE_BYTES = 16 << 20;
inline constexpr std::int64_t DATA_FILE_BYTES = std::int64_t{2} << 30;
// Of any one matrix held in memory: 4 GB.
inline constexpr std::int64_t MATRIX_ENTRIES = 500'000'000;
inline constexpr std::int64_t TABLE_COLUMNS = 5'000'001;
// Of a table with named columns.
inline constexpr std::int64_t TABLE_ROWS = 1'000'000;

inline constexpr std::int64_t EXPERIMENTS = 10'000;
inline constexpr std::int64_t TARGETS = 5'000;
inline constexpr std::int64_t PARAMETERS = 5'000'000;
inline constexpr std::int64_t ENERGY_GROUPS = 20'000;
inline constexpr std::int64_t COVARIANCE_GROUPS = 5'000;
inline constexpr std::int64_t COVARIANCE_MODELS = 1'000;
// In all the scans of a study.
inline constexpr std::int64_t SCAN_POINTS = 100'000;
// A study keeps about 2 rows² + 100 rows sums for each target.
inline constexpr std::int64_t TALLY_ENTRIES = 20'000'000;

inline constexpr std::int64_t AVERAGING_MODELS = 100'000;
inline constexpr std::int64_t CANDIDATES = 1'000'000;
inline constexpr std::int64_t OBSERVABLES = 1'000;
// Candidates times observables.
inline constexpr std::int64_t ESTIMATES = 10'000'000;
// Candidates times the points of a grid, in all series.
inline constexpr std::int64_t GRID_ESTIMATES = 250'000'000;
// For the covariance of a grid: its points in all series, and candidates times the square of those.
inline constexpr std::int64_t GRID_COVARIANCE_POINTS = 1'000;
inline constexpr std::int64_t GRID_COVARIANCE_TERMS = 10'000'000'000;
// Observables times points and parameters, for a budget; and times samples, for their influences.
inline constexpr std::int64_t BUDGET_NUMBERS = 1'000'000;
inline constexpr std::int64_t INFLUENCE_NUMBERS = 10'000'000;
inline constexpr std::int64_t DATA_POINTS = 5'000;
inline constexpr std::int64_t GRID_POINTS = 100'000;
inline constexpr std::int64_t FIT_PARAMETERS = 500;
// The indexed parameters of one formula, with those that are fixed.
inline constexpr std::int64_t INDEXED_NAMES = 10'000;
// Of a job, and of each model.
inline constexpr std::int64_t DEFINITIONS = 1'000;
// Of all models, with their sums, definitions and lists written out.
inline constexpr std::int64_t EXPANDED_BYTES = 64 << 20;
inline constexpr std::int64_t CLOSURE_SIZES = 100;
inline constexpr std::int64_t FORMULA_DEPTH = 200;
// Arithmetic steps in a formula and its derivatives.
inline constexpr std::int64_t FORMULA_STEPS = 2'000'000;
// In all the formulas of a closure test, which holds them at once.
inline constexpr std::int64_t CLOSURE_STEPS = 50'000'000;

}  // namespace abic::limits
