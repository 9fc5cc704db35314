#include "abic/covariance/rows.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "abic/core/error.h"
#include "abic/core/limits.h"

namespace abic::covariance {
namespace {

// A list of names under `key` must have some, and none twice.
void require_distinct(const std::vector<std::string>& names, const std::string& key,
                      const Origin& origin) {
  if (names.empty()) throw InputError::at(origin.of(key), "\"{}\" must not be empty", key);
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (seen.insert(names[i]).second) continue;
    throw InputError::at(origin.of(key, i), "\"{}\" names \"{}\" twice", key, names[i]);
  }
}

void require_non_negative(double value, const std::string& key, const Origin& origin) {
  if (!std::isfinite(value)) {
    throw InputError::at(origin.of(key), "\"{}\" must be a finite number", key);
  }
  if (value < 0) throw InputError::at(origin.of(key), "\"{}\" must not be negative", key);
}

void validate_model(const ModelSpec& model) {
  require_non_negative(model.factor, "factor", model.origin);
  require_non_negative(model.nugget.value_or(0), "nugget", model.origin);
  require_non_negative(static_cast<double>(model.modes), "rank", model.origin);
  require_distinct(model.matrices, "matrices", model.origin);
  for (std::size_t i = 0; i < model.prior_factors.size(); ++i) {
    if (!model.prior_factors[i].empty()) continue;
    throw InputError::at(model.origin.of("prior_factors", i), "a factor must name what it scales");
  }
  if (model.kind != ModelKind::components && model.matrices.size() > 1) {
    throw InputError::at(model.origin.of("matrices"),
                         "only a model of the kind \"components\" takes several matrices");
  }
}

// Keeps the rows' names apart, and their number within its limit.
class RowNames {
 public:
  void claim(const std::string& name, const Origin& origin) {
    const auto [earlier, is_new] = places_.emplace(name, origin.place);
    if (!is_new) {
      const std::string where = earlier->second.empty() ? "" : ", at " + earlier->second;
      throw InputError::at(origin.place, "the name \"{}\" is taken already{}", name, where);
    }
    if (std::ssize(places_) > limits::COVARIANCE_MODELS) {
      throw InputError::at(origin.place, "the job passes the limit of {} models and ensemble rows",
                           limits::COVARIANCE_MODELS);
    }
  }

 private:
  std::map<std::string, std::string> places_;
};

}  // namespace

void validate(const std::vector<ModelSpec>& models, const std::vector<EnsembleSpec>& ensembles) {
  RowNames names;
  for (const ModelSpec& model : models) {
    validate_model(model);
    names.claim(model.name, model.origin);
  }
  for (const EnsembleSpec& ensemble : ensembles) {
    names.claim(ensemble.select_name(), ensemble.origin);
    names.claim(ensemble.average_name(), ensemble.origin);
    const std::vector<Index> members = positions_of(ensemble, models);
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (models[members[i]].kind != ModelKind::robust) continue;
      throw InputError::at(
          ensemble.origin.of("models", i),
          "\"{}\" is a robust model, which has no ABIC and cannot join an ensemble",
          ensemble.members[i]);
    }
    require_distinct(ensemble.members, "models", ensemble.origin);
  }
}

Index position_of(const std::string& name, const std::vector<ModelSpec>& models) {
  const auto found = std::ranges::find(models, name, &ModelSpec::name);
  if (found == models.end()) throw InputError("\"{}\" is no model of this job", name);
  return found - models.begin();
}

std::vector<Index> positions_of(const EnsembleSpec& ensemble,
                                const std::vector<ModelSpec>& models) {
  std::vector<Index> positions;
  for (const std::string& name : ensemble.members) {
    const auto found = std::ranges::find(models, name, &ModelSpec::name);
    if (found == models.end()) {
      throw InputError::at(ensemble.origin.of("models", positions.size()),
                           "\"models\" names \"{}\", which is no model of this job", name);
    }
    positions.push_back(found - models.begin());
  }
  return positions;
}

std::vector<RowSpec> row_specs(const std::vector<ModelSpec>& models,
                               const std::vector<EnsembleSpec>& ensembles) {
  std::vector<RowSpec> rows;
  for (Index m = 0; m < std::ssize(models); ++m) {
    const bool is_robust = models[m].kind == ModelKind::robust;
    rows.push_back({is_robust ? RowSpec::Kind::robust : RowSpec::Kind::model, models[m].name, {m}});
  }
  for (const EnsembleSpec& ensemble : ensembles) {
    const std::vector<Index> members = positions_of(ensemble, models);
    rows.push_back({RowSpec::Kind::select, ensemble.select_name(), members, ensemble.name});
    rows.push_back({RowSpec::Kind::average, ensemble.average_name(), members, ensemble.name});
  }
  return rows;
}

RowFits fits_of_rows(const std::vector<RowSpec>& rows, std::vector<Fits> model_fits) {
  // An ensemble is combined once for both its rows, and before the models' fits are moved away.
  std::map<std::string_view, EnsembleFits> ensembles;
  for (const RowSpec& row : rows) {
    if (row.kind != RowSpec::Kind::select) continue;
    ensembles.emplace(row.ensemble, combine(row.members, model_fits));
  }
  RowFits result{std::vector<Fits>(rows.size()), std::vector<Matrix>(rows.size())};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    switch (rows[i].kind) {
      case RowSpec::Kind::filtered:
        break;
      case RowSpec::Kind::model:
      case RowSpec::Kind::robust:
        result.fits[i] = std::move(model_fits[rows[i].members.front()]);
        break;
      case RowSpec::Kind::select:
        result.fits[i] = std::move(ensembles.at(rows[i].ensemble).select);
        result.selected[i] = std::move(ensembles.at(rows[i].ensemble).selected);
        break;
      case RowSpec::Kind::average:
        result.fits[i] = std::move(ensembles.at(rows[i].ensemble).average);
        break;
    }
  }
  return result;
}

}  // namespace abic::covariance
