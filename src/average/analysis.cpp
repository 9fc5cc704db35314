#include "abic/average/analysis.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"

namespace abic::average {

bool Part::drops(Index point) const {
  return std::ranges::binary_search(dropped, point);
}

Index FitModel::variants() const {
  Index count = 1;
  for (const Variation& variation : variations) count *= std::ssize(variation.alternatives);
  return count;
}

Index FitModel::ranges() const {
  Index count = 1;
  for (std::size_t list = 0; list < bounds.size(); ++list) count *= choices_in(list);
  return count;
}

Index FitModel::choices_in(std::size_t list) const {
  return follows.contains(list) ? 1 : std::ssize(bounds[list]);
}

bool FitModel::has_plain_ranges() const {
  return follows.empty() &&
         std::ranges::all_of(parts, [](const Part& part) { return part.dropped.empty(); });
}

std::vector<const Alternative*> FitModel::alternatives_of(Index variant) const {
  std::vector<const Alternative*> chosen(variations.size());
  for (std::size_t i = variations.size(); i-- > 0;) {
    const std::vector<Alternative>& list = variations[i].alternatives;
    chosen[i] = &list[variant % std::ssize(list)];
    variant /= std::ssize(list);
  }
  return chosen;
}

double FitModel::probability_of(Index variant) const {
  double product = probability;
  for (const Alternative* chosen : alternatives_of(variant)) product *= chosen->probability;
  return product;
}

std::vector<const GaussianPrior*> FitModel::priors_of(Index variant) const {
  const std::vector<const Alternative*> chosen = alternatives_of(variant);
  std::vector<const GaussianPrior*> used;
  used.reserve(priors.size());
  for (const GaussianPrior& prior : priors) {
    const auto uses_it = [&](const Alternative* alternative) {
      return std::ranges::binary_search(alternative->names, prior.parameter);
    };
    if (!prior.is_optional || std::ranges::any_of(chosen, uses_it)) used.push_back(&prior);
  }
  return used;
}

Index FitModel::count_flat_priors(Index variant) const {
  if (std::ranges::count(priors, PriorKind::flat, &GaussianPrior::kind) == 0) return 0;
  return std::ranges::count(priors_of(variant), PriorKind::flat, &GaussianPrior::kind);
}

std::string FitModel::name_of(Index variant) const {
  if (variations.empty()) return name;
  std::string text = name;
  const std::vector<const Alternative*> chosen = alternatives_of(variant);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    text += i == 0 ? " [" : ", ";
    text += variations[i].term;
    text += ": ";
    text += chosen[i]->name;
  }
  return text + "]";
}

std::vector<double> FitModel::bounds_of(Index range) const {
  std::vector<double> chosen(bounds.size());
  for (std::size_t i = bounds.size(); i-- > 0;) {
    const Index choices = choices_in(i), position = range % choices;
    range /= choices;
    chosen[i] = bounds[i][position];
    if (choices == 1) continue;
    // Followers come after their leader, so this replaces what they were given.
    for (const auto& [list, leader] : follows) {
      if (leader == i) chosen[list] = bounds[list][position];
    }
  }
  return chosen;
}

std::string FitModel::describe_range(const std::vector<double>& chosen) const {
  // A bound that was typed keeps its digits, and one such as 1.2/0.09 is cut short.
  const auto text_of = [](double bound) {
    const std::string exact = fmt::to_string(bound);
    return exact == fmt::format("{:.14g}", bound) ? exact : fmt::format("{:.6g}", bound);
  };
  std::vector<std::string> texts;
  for (const Part& part : parts) {
    texts.push_back(
        fmt::format("[{}, {}]", text_of(chosen[part.x_min]), text_of(chosen[part.x_max])));
  }
  if (std::ranges::count(texts, texts.front()) == std::ssize(texts)) return texts.front();
  return fmt::to_string(fmt::join(texts, " "));
}

Index Analysis::count_candidates() const {
  Index count = 0;
  for (const FitModel& model : models) count += model.variants() * model.ranges();
  return count;
}

Index Analysis::most_parameters() const {
  Index most = 0;
  for (const FitModel& model : models) most = std::max(most, std::ssize(model.priors));
  return most;
}

std::vector<Candidate> Analysis::candidates() const {
  std::vector<Candidate> all;
  all.reserve(count_candidates());
  for (Index model = 0; model < std::ssize(models); ++model) {
    const Index variants = models[model].variants(), ranges = models[model].ranges();
    for (Index variant = 0; variant < variants; ++variant) {
      for (Index range = 0; range < ranges; ++range) all.push_back({model, variant, range});
    }
  }
  return all;
}

Vector Analysis::probabilities(const std::vector<Candidate>& of) const {
  Vector result(of.size());
  for (Index i = 0; i < result.size(); ++i) {
    result[i] = models[of[i].model].probability_of(of[i].variant);
  }
  return result;
}

CompiledModel CompiledModel::of(const Analysis& analysis, const Candidate& candidate,
                                std::span<const std::string> variables) {
  const FitModel& model = analysis.models[candidate.model];
  const std::vector<const Alternative*> chosen = model.alternatives_of(candidate.variant);
  Scope scope = {
      .variables = variables, .constants = &analysis.constants, .vocabulary = &model.vocabulary};
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    scope.terms[model.variations[i].term] = &chosen[i]->formula;
  }
  const std::vector<const GaussianPrior*> priors = model.priors_of(candidate.variant);
  for (const GaussianPrior* prior : priors) {
    scope.parameters.push_back(prior->parameter);
    if (prior->kind == PriorKind::log_normal) scope.log_normal.insert(prior->parameter);
  }
  std::vector<Piece> pieces;
  for (const Part& part : model.parts) {
    pieces.push_back({&part.formula, part.series, &part.bindings, part.series_name});
  }
  const Index count = std::ssize(priors);
  Vector means(count), widths(count);
  for (Index a = 0; a < count; ++a) {
    means[a] = priors[a]->mean;
    widths[a] = priors[a]->width;
  }
  Substitutions substitutions(analysis.inputs, model.prior_blocks, scope.parameters,
                              std::ssize(variables), means, widths);
  scope.substitutions = &substitutions;
  CompiledModel compiled = {Formula(pieces, scope), {}, std::move(means), std::move(widths)};
  compiled.scales = compiled.prior_widths;
  for (Index a = 0; a < count; ++a) {
    if (priors[a]->kind == PriorKind::flat) {
      compiled.flat.push_back(a);
      compiled.scales[a] = priors[a]->mean == 0 ? 1 : std::abs(priors[a]->mean);
    }
    if (!priors[a]->start) continue;
    if (compiled.start.size() == 0) compiled.start = compiled.prior_means;
    compiled.start[a] = *priors[a]->start;
  }
  if (compiled.start.size() > 0) substitutions.to_parameters(compiled.start);
  compiled.linear = compiled.formula.linear_parameters();

  scope.variables = {};
  scope.model = pieces;
  scope.model_variables = variables;
  for (const auto& [name, common] : analysis.observables) {
    const auto own = model.observables.find(name);
    try {
      compiled.observables.emplace_back(own == model.observables.end() ? common : own->second,
                                        scope);
    } catch (const InputError& error) {
      throw InputError::at(error.place(), "{}; so model \"{}\" lacks the observable \"{}\"",
                           error.cause(), model.name_of(candidate.variant), name);
    }
  }
  compiled.inputs = analysis.inputs.size();
  compiled.substitutions = std::move(substitutions);
  return compiled;
}

}  // namespace abic::average
