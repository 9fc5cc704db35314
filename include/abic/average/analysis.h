// The models of a job, as analysis_of() makes them from its spec, and the candidates that they
// give. docs/averaging-method.md has the maths.
#pragma once

#include <array>
#include <optional>

#include "abic/average/formula.h"
#include "abic/average/substitutions.h"

namespace abic::average {

enum Criterion : Index { BAIC, BPIC, PPIC };
inline constexpr std::array<const char*, 3> CRITERION_NAMES = {"BAIC", "BPIC", "PPIC"};

// How the points that a candidate cuts are charged.
enum class Subset { perfect, subspace };

// A fixed parameter becomes a constant, so only a spec has that kind.
enum class PriorKind { normal, log_normal, flat, fixed };

// A flat prior is a Gaussian so wide that it changes no digit of a fit.
inline constexpr double FLAT_WIDTH = 1e100;

// For a log-normal parameter all its numbers are those of the logarithm, which is what is fitted.
struct GaussianPrior {
  std::string parameter;
  double mean = 0;
  double width = 1;
  // Whether alternatives use it but the formulas themselves do not. It then counts only in the
  // variants that use it.
  bool is_optional = false;
  // Where the job asks the first descent to begin.
  std::optional<double> start = {};
  PriorKind kind = PriorKind::normal;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(parameter, mean, width, is_optional, start, kind);
  }
};

struct NamedFormula {
  std::string name;
  FormulaText formula;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, formula);
  }
};

struct Alternative : NamedFormula {
  // A factor on the model's.
  double probability = 1;
  // The parameters that it uses, sorted, as analysis_of() finds them.
  std::vector<std::string> names = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, formula, probability, names);
  }
};

// The alternatives for one term of a formula. The value that a model takes from a list of constants
// is a variation too, with one alternative.
struct Variation {
  std::string term;
  std::vector<Alternative> alternatives;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(term, alternatives);
  }
};

// What a model says of one series.
struct Part {
  bool drops(Index point) const;

  Index series = 0;
  FormulaText formula;
  // Which of the model's lists of bounds limit its x. Parts that share a list move together.
  std::size_t x_min = 0;
  std::size_t x_max = 0;
  // The points of its series that it cuts whatever the bounds, sorted.
  std::vector<Index> dropped = {};
  Bindings bindings = {};
  std::string series_name = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(series, formula, x_min, x_max, dropped, bindings, series_name);
  }
};

// A variant takes one alternative of each variation, and a range one value of each list of bounds.
// Both are numbered with the last choice turning fastest.
struct FitModel {
  std::string name;
  std::string place;
  double probability = 1;
  // The last are those of the analysis's inputs.
  std::vector<GaussianPrior> priors;
  std::vector<PriorBlock> prior_blocks;
  std::vector<Part> parts;
  std::vector<Variation> variations;
  std::vector<std::vector<double>> bounds;
  // The lists that are no choice of their own, each with the list whose position it takes.
  std::map<std::size_t, std::size_t> follows;
  Vocabulary vocabulary;
  // For each of its lists of constants, how many models on is the one with the next value.
  std::vector<Index> strides;
  // The model's own formulas for some observables, by name, in place of the job's.
  std::map<std::string, FormulaText> observables;

  // The numbers of variants and of ranges. Each pair of them is a candidate.
  Index variants() const;
  Index ranges() const;
  // The number of values that a range chooses among in a list of bounds: one if it follows another.
  Index choices_in(std::size_t list) const;
  // Whether each list of bounds moves alone, and the bounds make the only cuts.
  bool has_plain_ranges() const;

  std::vector<const Alternative*> alternatives_of(Index variant) const;
  double probability_of(Index variant) const;
  // The priors of the parameters that a variant has, in the order of its fits.
  std::vector<const GaussianPrior*> priors_of(Index variant) const;
  Index count_flat_priors(Index variant) const;
  // A variant's name, as in "continuum [lattice: quartic, volume: none]".
  std::string name_of(Index variant) const;
  // The value that a range takes of each list of bounds.
  std::vector<double> bounds_of(Index range) const;
  // A range's bounds, as in "[3, 32]", once for each part unless all are the same.
  std::string describe_range(const std::vector<double>& chosen) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, place, probability, priors, prior_blocks, parts, variations, bounds, follows,
            vocabulary, strides, observables);
  }
};

// One fit: a variant of a model, on one of its ranges.
struct Candidate {
  Index model = 0;
  Index variant = 0;
  Index range = 0;
};

struct Analysis {
  std::vector<FitModel> models;
  std::vector<NamedFormula> observables;
  Constants constants;
  Subset subset = Subset::perfect;
  double svd_cut = 0;
  Inputs inputs = {};
  // Whether χ² has the points' correlations, or their standard errors alone.
  bool is_correlated = true;

  Index count_candidates() const;
  // The most that any fit can have, with the inputs.
  Index most_parameters() const;
  // All candidates: by model, then variant, then range.
  std::vector<Candidate> candidates() const;
  // The prior probability of each of these candidates.
  Vector probabilities(const std::vector<Candidate>& of) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(models, observables, constants, subset, svd_cut, inputs, is_correlated);
  }
};

// One variant of a model, ready to fit.
struct CompiledModel {
  // Throws InputError for a bad formula, or an observable that needs a parameter that it lacks.
  static CompiledModel of(const Analysis& analysis, const Candidate& candidate,
                          std::span<const std::string> variables);

  Formula formula;
  std::vector<Formula> observables;
  Vector prior_means;
  Vector prior_widths;
  // How far each parameter may well be from its prior mean: the width, unless the prior is flat.
  Vector scales = {};
  // The parameters with flat priors.
  std::vector<Index> flat = {};
  // The job's `start`, with the prior means for the rest; or empty if it has none.
  Vector start = {};
  // Parameters in which the formula is linear, all at once, while the others are held.
  std::vector<Index> linear = {};
  // So many of the parameters, the last, are the inputs' z.
  Index inputs = 0;
  Substitutions substitutions = {};

  Index k() const { return prior_means.size() - inputs; }
};

}  // namespace abic::average
