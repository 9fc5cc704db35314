#include "abic/average/analysis.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "abic/core/error.h"

namespace abic::average {

Index FitModel::variants() const {
  Index count = 1;
  for (const Variation& variation : variations) count *= std::ssize(variation.alternatives);
  return count;
}

Index FitModel::ranges() const {
  Index count = 1;
  for (const std::vector<double>& list : bounds) count *= std::ssize(list);
  return count;
}

std::vector<const NamedFormula*> FitModel::alternatives_of(Index variant) const {
  std::vector<const NamedFormula*> chosen(variations.size());
  for (std::size_t i = variations.size(); i-- > 0;) {
    const std::vector<NamedFormula>& list = variations[i].alternatives;
    chosen[i] = &list[variant % std::ssize(list)];
    variant /= std::ssize(list);
  }
  return chosen;
}

std::vector<const GaussianPrior*> FitModel::priors_of(Index variant) const {
  std::set<std::string_view> in_chosen;
  for (const NamedFormula* chosen : alternatives_of(variant)) {
    in_chosen.merge(names_in(chosen->formula.text));
  }
  std::vector<const GaussianPrior*> used;
  used.reserve(priors.size());
  for (const GaussianPrior& prior : priors) {
    if (!prior.is_optional || in_chosen.contains(prior.parameter)) used.push_back(&prior);
  }
  return used;
}

std::string FitModel::name_of(Index variant) const {
  if (variations.empty()) return name;
  std::string text = name;
  const std::vector<const NamedFormula*> chosen = alternatives_of(variant);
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
    chosen[i] = bounds[i][range % std::ssize(bounds[i])];
    range /= std::ssize(bounds[i]);
  }
  return chosen;
}

std::string FitModel::describe_range(const std::vector<double>& chosen) const {
  std::vector<std::string> texts;
  for (const Part& part : parts) {
    texts.push_back(fmt::format("[{}, {}]", chosen[part.x_min], chosen[part.x_max]));
  }
  if (std::ranges::count(texts, texts.front()) == std::ssize(texts)) return texts.front();
  return fmt::to_string(fmt::join(texts, " "));
}

Index Analysis::count_candidates() const {
  Index count = 0;
  for (const FitModel& model : models) count += model.variants() * model.ranges();
  return count;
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
  for (Index i = 0; i < result.size(); ++i) result[i] = models[of[i].model].probability;
  return result;
}

CompiledModel CompiledModel::of(const Analysis& analysis, const Candidate& candidate,
                                std::span<const std::string> variables) {
  const FitModel& model = analysis.models[candidate.model];
  const std::vector<const NamedFormula*> chosen = model.alternatives_of(candidate.variant);
  Scope scope = {.variables = variables, .constants = &analysis.constants};
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    scope.terms[model.variations[i].term] = &chosen[i]->formula;
  }
  const std::vector<const GaussianPrior*> priors = model.priors_of(candidate.variant);
  for (const GaussianPrior* prior : priors) scope.parameters.push_back(prior->parameter);
  std::vector<Piece> pieces;
  for (const Part& part : model.parts) pieces.push_back({&part.formula, part.series});
  const Index count = std::ssize(priors);
  CompiledModel compiled = {Formula(pieces, scope), {}, Vector(count), Vector(count)};
  for (Index a = 0; a < count; ++a) {
    compiled.prior_means[a] = priors[a]->mean;
    compiled.prior_widths[a] = priors[a]->width;
  }
  for (Index a = 0; a < count; ++a) {
    if (!priors[a]->start) continue;
    if (compiled.start.size() == 0) compiled.start = compiled.prior_means;
    compiled.start[a] = *priors[a]->start;
  }
  compiled.linear = compiled.formula.linear_parameters();

  scope.variables = {};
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
  return compiled;
}

}  // namespace abic::average
