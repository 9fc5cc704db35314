// Which parameters a model has, and their priors. The indexed ones are those that its formulas name
// once their sums are written out.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "average/expansion.h"

namespace abic::average {
namespace {

// The square of a prior's width and its inverse must both be finite.
constexpr double NARROWEST_PRIOR = 1e-150;
constexpr double WIDEST_PRIOR = 1e150;
// Where the search for a flat parameter begins without a `start`. Logarithms, roots and quotients
// are finite there.
constexpr double FLAT_START = 1;

// The names that the parts' formulas use, and those with the alternatives' too.
struct Survey {
  UnknownNames always;
  UnknownNames ever;
};

UnknownNames unknown_in(const FormulaText& formula, const Part& part, Scope scope) {
  UnknownNames unknown;
  scope.unknown = &unknown;
  Expressions expressions;
  parse_formula(formula, scope, expressions, &part.bindings);
  return unknown;
}

void add_to(UnknownNames& all, const UnknownNames& more) {
  all.plain.insert(more.plain.begin(), more.plain.end());
  all.indexed.insert(more.indexed.begin(), more.indexed.end());
}

// Reads all formulas, and tells each alternative its names.
Survey survey(FitModel& model, const Scope& scope) {
  Survey found;
  NameSet read_without_bindings;
  for (const Part& part : model.parts) {
    const UnknownNames in_part = unknown_in(part.formula, part, scope);
    add_to(found.always, in_part);
    add_to(found.ever, in_part);
    for (auto& [term, alternatives] : model.variations) {
      if (!in_part.plain.contains(term)) continue;
      if (part.bindings.empty() && !read_without_bindings.insert(term).second) continue;
      for (Alternative& alternative : alternatives) {
        const UnknownNames own = unknown_in(alternative.formula, part, scope);
        add_to(found.ever, own);
        NameSet names(alternative.names.begin(), alternative.names.end());
        names.insert(own.plain.begin(), own.plain.end());
        for (const auto& [signature, place] : own.indexed) names.insert(signature.text());
        alternative.names.assign(names.begin(), names.end());
      }
    }
  }
  return found;
}

class PriorMaker {
 public:
  PriorMaker(const ModelSpec& spec, const Scope& scope, FitModel& model)
      : spec_(spec), scope_(scope), model_(model) {
    for (const PriorSpec& prior : spec.priors) patterns_.push_back(signature_of(prior));
    for (const NamedNumber& start : spec.start) {
      starts_[model.vocabulary.in_order(*Signature::of(start.name)).text()] = &start;
    }
  }

  // In the order of the job's priors, with all of an indexed name's at the first of its keys.
  void add_all(const Survey& found, const NameSet& in_fit) {
    NameSet done;
    for (std::size_t i = 0; i < patterns_.size(); ++i) {
      const std::string& name = patterns_[i].name;
      if (patterns_[i].indices.empty()) {
        // One that no formula names is a parameter all the same, for observables to use.
        const bool is_apart = !in_fit.contains(name);
        if (!is_apart && !found.ever.plain.contains(name)) continue;
        add(i, patterns_[i], !is_apart && !found.always.plain.contains(name));
      } else if (done.insert(name).second) {
        const auto& all = found.ever.indexed;
        for (auto at = all.lower_bound({name}); at != all.end() && at->first.name == name; ++at) {
          add(position_for(at->first, at->second), at->first,
              !found.always.indexed.contains(at->first));
        }
      }
    }
    for (const auto& [used, place] : found.ever.indexed) {
      if (!done.contains(used.name)) throw no_prior(used, place);
    }
  }

 private:
  static InputError no_prior(const Signature& used, const std::string& place) {
    Signature general = used;
    for (std::size_t i = 0; i < general.indices.size(); ++i) {
      general.indices[i] = used.indices.size() == 1 ? "n" : fmt::format("n{}", i + 1);
    }
    return InputError::at(place,
                          "the formula has {}, which no definition and no key of priors matches; "
                          "the key \"{}\" would",
                          used.text(), general.text());
  }

  std::size_t position_for(const Signature& used, const std::string& place) const {
    scope_.budget->spend(patterns_.size(), place);
    ClosestMatch match(model_.vocabulary, used);
    for (std::size_t i = 0; i < patterns_.size(); ++i) {
      match.offer(patterns_[i], spec_.priors[i].place);
    }
    if (!match.position()) throw no_prior(used, place);
    return *match.position();
  }

  // The values of the key's indices, for a mean or a width that is a formula.
  Bindings indices_of(const Signature& pattern, const Signature& used) const {
    const Signature matched =
        model_.vocabulary.closeness(pattern, used) >= 0 ? used : used.mirrored();
    Bindings bindings;
    for (std::size_t i = 0; i < pattern.indices.size(); ++i) {
      if (const std::optional<double> number = parse_number(matched.indices[i])) {
        bindings.numbers[pattern.indices[i]] = *number;
      } else {
        bindings.labels[pattern.indices[i]] = matched.indices[i];
      }
    }
    return bindings;
  }

  void add(std::size_t position, const Signature& used, bool is_optional) {
    const PriorSpec& spec = spec_.priors[position];
    const Bindings indices = indices_of(patterns_[position], used);
    const double mean = value_of(spec.mean, scope_, &indices);
    if (spec.kind == PriorKind::fixed) {
      model_.vocabulary.constants[used.text()] = mean;
      return;
    }
    GaussianPrior prior = {used.text(), mean, value_of(spec.width, scope_, &indices), is_optional};
    prior.kind = spec.kind;
    const auto start = starts_.find(prior.parameter);
    if (start != starts_.end()) prior.start = start->second->value;
    if (spec.kind == PriorKind::flat) {
      prior.mean = prior.start.value_or(FLAT_START);
      prior.width = FLAT_WIDTH;
    }
    if (spec.kind == PriorKind::log_normal) {
      constexpr std::string_view CAUSE = "must be positive, since it is log-normal";
      if (!(mean > 0)) throw key_error(spec.place, spec.parameter, CAUSE);
      if (prior.start && *prior.start <= 0) {
        throw key_error(start->second->place, start->second->name, CAUSE);
      }
      prior.mean = std::log(mean);
      prior.width /= mean;
      if (prior.start) prior.start = std::log(*prior.start);
    }
    if (!(prior.width >= NARROWEST_PRIOR && prior.width <= WIDEST_PRIOR)) {
      throw key_error(spec.place, spec.parameter,
                      "must have a positive width, from 1e-150 to 1e150");
    }
    if (std::ssize(model_.priors) == limits::FIT_PARAMETERS) {
      throw key_error(
          spec_.origin, "priors",
          fmt::format("stands for more than the limit of {} parameters", limits::FIT_PARAMETERS));
    }
    model_.priors.push_back(std::move(prior));
  }

  const ModelSpec& spec_;
  const Scope& scope_;
  FitModel& model_;
  // One for each of the spec's priors.
  std::vector<Signature> patterns_;
  std::map<std::string, const NamedNumber*> starts_;
};

}  // namespace

void add_priors(const ModelSpec& spec, const NameSet& in_fit, const Points& points, Scope scope,
                FitModel& model) {
  scope.variables = points.variables;
  const Survey found = survey(model, scope);
  scope.variables = {};
  PriorMaker(spec, scope, model).add_all(found, in_fit);
}

}  // namespace abic::average
