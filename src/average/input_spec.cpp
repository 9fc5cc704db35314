#include "abic/average/input_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "abic/average/blocks.h"
#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"

namespace abic::average {
namespace {

// A point must keep this share of its variance when the inputs are known.
constexpr double LEAST_OWN_VARIANCE = 1e-8;

// A constant, a value of a variable or a prior, whose correlations are looked for.
struct Uncertain {
  // As the job's correlations would name it.
  std::string_view name;
  // Its row in the covariance of all that comes from results, or -1.
  Index row = -1;
};

class InputBuilder {
 public:
  InputBuilder(const InputSpec& spec, Analysis& analysis, Observations& data)
      : spec_(spec), analysis_(analysis), inputs_(analysis.inputs), data_(data) {}

  void build(std::vector<std::string>& notes) {
    references_ = spec_.means;
    list_inputs();
    first_prior_ = std::ssize(references_);
    references_.insert(references_.end(), spec_.priors.begin(), spec_.priors.end());
    const auto count = static_cast<double>(references_.size());
    require_memory(2 * sizeof(double) * count * count, "the covariance of the results");
    covariance_ = spec_.results.covariance(references_, notes);
    require_priors_apart();
    index_correlations();

    const Matrix factor = semidefinite_factor(correlation_among(uncertain_));
    require_consistent(factor, uncertain_);
    inputs_.factor = factor;
    for (Index i = 0; i < inputs_.size(); ++i) inputs_.factor.row(i) *= inputs_.all[i].sd;
    shift_variables(factor);
    name_points();
    inherit_checksums();
    if (!spec_.means.empty()) condition_points(factor);
    inputs_.loadings.resize(std::ssize(loadings_), data_.points.size());
    for (const auto& [key, row] : loadings_) {
      inputs_.loadings.row(std::ssize(inputs_.shifts)) = row;
      inputs_.shifts.push_back({key.first, key.second});
    }
    for (FitModel& model : analysis_.models) {
      add_prior_blocks(model);
      add_parameters(model);
    }
  }

 private:
  Source source_of(Reference reference) const {
    return {RESULT_GROUP, spec_.results.all[reference.result].name};
  }

  Index variable_named(const std::string& name) const {
    return std::ranges::find(data_.points.variables, name) - data_.points.variables.begin();
  }

  void add_input(Input input, std::string_view name, const std::optional<Reference>& reference) {
    uncertain_.push_back({name, reference ? std::ssize(references_) : -1});
    if (reference) {
      references_.push_back(*reference);
      input.source = source_of(*reference);
    }
    inputs_.all.push_back(std::move(input));
  }

  // The values of variables come first, in the order of the spec.
  void list_inputs() {
    for (const VariableError& error : spec_.variables) {
      const Index point = error.points.front();
      std::string name = fmt::format("{} of {}", error.variable, spec_.point_names[point]);
      if (error.points.size() > 1) name += fmt::format(" and {} more", error.points.size() - 1);
      const double mean = data_.points.coordinates(variable_named(error.variable), point);
      add_input({name, mean, error.sds.front(), {error.variable, name}}, "", error.reference);
    }
    for (const auto& [name, sd, reference] : spec_.constants) {
      add_input({name, analysis_.constants.at(name), sd, {"constant", name}}, name, reference);
    }
    for (const FitModel& model : analysis_.models) {
      if (std::ssize(model.priors) + inputs_.size() <= limits::FIT_PARAMETERS) continue;
      throw InputError::at(model.place,
                           "its {} parameters and the {} errors of constants and variables are "
                           "together above the limit of {}",
                           model.priors.size(), inputs_.size(), limits::FIT_PARAMETERS);
    }
  }

  // Priors differ from model to model, whereas all fits must have the same data.
  void require_priors_apart() const {
    for (Index prior = first_prior_; prior < covariance_.rows(); ++prior) {
      if (covariance_.row(prior).head(first_prior_).isZero(0)) continue;
      const FirstResult& result = spec_.results.all[references_[prior].result];
      throw InputError::at(spec_.results.place,
                           "the prior from \"{}\" of {} is correlated with points or constants; "
                           "give it among the constants, which are fitted just as well",
                           result.observables[references_[prior].observable], result.name);
    }
  }

  void index_correlations() {
    if (spec_.correlations.empty()) return;
    std::set<std::string_view> priors;
    for (const FitModel& model : analysis_.models) {
      for (const GaussianPrior& prior : model.priors) priors.insert(prior.parameter);
    }
    const auto is_constant = [&](const std::string& name, const std::string& place) {
      if (std::ranges::count(spec_.constants, name, &ConstantError::name) > 0) return true;
      if (priors.contains(name)) return false;
      throw InputError::at(place, "\"{}\" is neither a prior nor a constant with an error", name);
    };
    for (const Correlation& given : spec_.correlations) {
      const auto& [first, second, value, place] = given;
      const bool is_mixed = is_constant(first, place) != is_constant(second, place);
      if (value == 0) continue;
      const auto refusal = [&](std::string_view cause) {
        return InputError::at(given.place, "the correlation of \"{}\" and \"{}\" {}", given.first,
                              given.second, cause);
      };
      if (first == second) throw refusal("needs two different names");
      if (!(std::abs(value) <= 1)) throw refusal("must lie between -1 and 1");
      if (is_mixed) throw refusal("joins a prior and a constant; give both as constants");
      if (!stated_.try_emplace({first, second}, &given).second) throw refusal("is given twice");
      stated_[{second, first}] = &given;
      places_[first] = places_[second] = &place;
    }
  }

  double correlation_between(Index i, Index j) const {
    return covariance_(i, j) / std::sqrt(covariance_(i, i)) / std::sqrt(covariance_(j, j));
  }

  Matrix correlation_among(const std::vector<Uncertain>& all) const {
    Matrix correlation = Matrix::Identity(std::ssize(all), std::ssize(all));
    for (Index i = 0; i < correlation.rows(); ++i) {
      for (Index j = 0; j < i; ++j) {
        double& value = correlation(i, j);
        if (all[i].row >= 0 && all[j].row >= 0) value = correlation_between(all[i].row, all[j].row);
        if (const auto given = stated_.find({all[i].name, all[j].name}); given != stated_.end()) {
          if (value != 0) {
            throw InputError::at(given->second->place,
                                 "\"{}\" and \"{}\" have a correlation from their results already",
                                 all[j].name, all[i].name);
          }
          value = given->second->value;
        }
        correlation(j, i) = value;
      }
    }
    return correlation;
  }

  void require_consistent(const Matrix& factor, const std::vector<Uncertain>& all) const {
    for (Index i = 0; i < factor.rows(); ++i) {
      if (!std::isnan(factor(i, i))) continue;
      const auto place = places_.find(all[i].name);
      throw InputError::at(place == places_.end() ? spec_.results.place : *place->second,
                           "the correlations{} contradict each other: their matrix has a negative "
                           "eigenvalue",
                           all[i].name.empty() ? "" : fmt::format(" of \"{}\"", all[i].name));
    }
  }

  Vector& loading(Index variable, Index input) {
    Vector& row = loadings_[{variable, input}];
    if (row.size() == 0) row.setZero(data_.points.size());
    return row;
  }

  // `factor` is that of the inputs' correlation, here and below.
  void shift_variables(const Matrix& factor) {
    for (Index i = 0; i < std::ssize(spec_.variables); ++i) {
      const VariableError& error = spec_.variables[i];
      const Vector sds = Vector::Map(error.sds.data(), std::ssize(error.sds));
      for (Index j = 0; j <= i; ++j) {
        if (factor(i, j) == 0) continue;
        loading(variable_named(error.variable), j)(error.points) = factor(i, j) * sds;
      }
    }
  }

  void name_points() {
    for (std::size_t point = 0; point < spec_.point_names.size(); ++point) {
      inputs_.point_sources.push_back(spec_.means.empty() ? Source{"data", spec_.point_names[point]}
                                                          : source_of(spec_.means[point]));
    }
  }

  void inherit_checksums() {
    std::set<std::string> all;
    for (const Reference mean : spec_.means) {
      const std::vector<std::string>& own = spec_.results.all[mean.result].checksums;
      all.insert(own.begin(), own.end());
    }
    inputs_.checksums.assign(all.begin(), all.end());
  }

  // Finds B' by forward substitution in F B' = Cov(u, y).
  void condition_points(const Matrix& factor) {
    const Index points = data_.points.size();
    Matrix with_points = Matrix::Zero(inputs_.size(), points);
    for (Index i = 0; i < inputs_.size(); ++i) {
      if (factor(i, i) == 0) continue;
      auto row = with_points.row(i);
      if (const Index own = uncertain_[i].row; own >= 0) {
        row = covariance_.row(own).head(points) / inputs_.all[i].sd;
      }
      for (Index j = 0; j < i; ++j) row -= factor(i, j) * with_points.row(j);
      row /= factor(i, i);
      if (!row.isZero(0)) loading(Shift::OF_VALUE, i) = -row;
    }
    data_.covariance = covariance_.topLeftCorner(points, points);
    data_.covariance.noalias() -= with_points.transpose() * with_points;
    for (Index point = 0; point < points; ++point) {
      if (data_.covariance(point, point) > LEAST_OWN_VARIANCE * covariance_(point, point)) continue;
      throw InputError::at(spec_.results.place,
                           "the mean of {} has no error beyond that of its variables and the "
                           "constants, since its first fit makes it a function of them",
                           spec_.point_names[point]);
    }
  }

  Index row_of(const GaussianPrior& prior) const {
    const auto found = std::ranges::find_if(spec_.priors, [&](Reference reference) {
      return spec_.results.mean(reference) == prior.mean &&
             spec_.results.sd(reference) == prior.width;
    });
    return found == spec_.priors.end() ? -1 : first_prior_ + (found - spec_.priors.begin());
  }

  void add_prior_blocks(FitModel& model) const {
    std::vector<Uncertain> priors;
    for (const GaussianPrior& prior : model.priors) {
      const Index row = row_of(prior);
      if (row < 0 && !places_.contains(prior.parameter)) continue;
      if (prior.kind == PriorKind::flat) {
        throw InputError::at(model.place, "the flat prior of \"{}\" can have no correlation",
                             prior.parameter);
      }
      priors.push_back({prior.parameter, row});
    }
    const Matrix correlation = correlation_among(priors);
    const Matrix factor = semidefinite_factor(correlation);
    require_consistent(factor, priors);
    const auto are_linked = [&](Index i, Index j) { return correlation(i, j) != 0; };
    for (const std::vector<Index>& members : linked_blocks(std::ssize(priors), are_linked)) {
      std::vector<std::string> names;
      std::vector<Source> sources;
      for (const Index i : members) {
        const std::string& name = names.emplace_back(priors[i].name);
        const Index row = priors[i].row;
        sources.push_back(row < 0 ? Source{"prior", name} : source_of(references_[row]));
        if (factor(i, i) > 0) continue;
        throw InputError::at(model.place,
                             "the prior of \"{}\" is fully correlated with others; write it as a "
                             "formula in them, or give them all as constants",
                             name);
      }
      model.prior_blocks.push_back({names, correlation(members, members), joined(sources)});
    }
  }

  void add_parameters(FitModel& model) const {
    for (const Input& input : inputs_.all) {
      const auto binds_it = [&](const Part& part) {
        return part.bindings.numbers.contains(input.name);
      };
      if (model.vocabulary.constants.contains(input.name) ||
          std::ranges::any_of(model.parts, binds_it)) {
        throw InputError::at(model.place, "gives \"{}\" a value, which the job gives with an error",
                             input.name);
      }
      model.priors.push_back({.parameter = input.name, .mean = 0, .width = 1});
    }
  }

  const InputSpec& spec_;
  Analysis& analysis_;
  Inputs& inputs_;
  Observations& data_;
  // All that comes from results: the points' means, then inputs, then priors.
  std::vector<Reference> references_;
  Index first_prior_ = 0;
  Matrix covariance_;
  // One for each input.
  std::vector<Uncertain> uncertain_;
  // The job's correlations, in both orders, and for each name the place of one.
  std::map<std::pair<std::string_view, std::string_view>, const Correlation*> stated_;
  std::map<std::string_view, const std::string*> places_;
  // By variable and input.
  std::map<std::pair<Index, Index>, Vector> loadings_;
};

}  // namespace

void add_inputs(const InputSpec& spec, Analysis& analysis, Observations& data,
                std::vector<std::string>& notes) {
  InputBuilder(spec, analysis, data).build(notes);
}

}  // namespace abic::average
