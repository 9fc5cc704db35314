// The rows of a study's or an adjustment's results. Each is one way to answer with the job's
// models.
#pragma once

#include <string>
#include <vector>

#include "abic/covariance/ensemble.h"
#include "abic/covariance/model.h"

namespace abic::covariance {

struct RowSpec {
  enum class Kind {
    // One model's fit.
    model,
    // The fit of the ensemble's member with the lowest ABIC.
    select,
    // The ensemble's members, weighted by ABIC.
    average,
    // The posterior mean under a model of the kind `robust`.
    robust,
    // A study's adjustment under the stated Vm, to the experiments that the χ² filter leaves.
    filtered,
  };

  Kind kind = Kind::model;
  std::string name;
  // The positions, among the job's models, of those that the row draws on.
  std::vector<Index> members;
  // The ensemble's name; empty in a model's row.
  std::string ensemble = {};

  bool is_model() const { return kind == Kind::model || kind == Kind::robust; }
  bool has_abic() const { return kind != Kind::robust && kind != Kind::filtered; }
};

// Throws InputError if a model's own keys are wrong, two rows would have one name, the rows pass
// their limit, or an ensemble does not name distinct models.
void validate(const std::vector<ModelSpec>& models, const std::vector<EnsembleSpec>& ensembles);

// A row for each model, and two for each ensemble. A study's stored tally follows this order.
std::vector<RowSpec> row_specs(const std::vector<ModelSpec>& models,
                               const std::vector<EnsembleSpec>& ensembles);

// Positions among `models`, by name. These throw InputError if there is no such model.
Index position_of(const std::string& name, const std::vector<ModelSpec>& models);
std::vector<Index> positions_of(const EnsembleSpec& ensemble, const std::vector<ModelSpec>& models);

// Each member has an entry for each row.
struct RowFits {
  std::vector<Fits> fits;
  // EnsembleFits::selected for a row of the kind `select`, and empty for the others.
  std::vector<Matrix> selected;
};

// `model_fits` has an entry for each of the job's models. A row that draws on none is left empty.
RowFits fits_of_rows(const std::vector<RowSpec>& rows, std::vector<Fits> model_fits);

}  // namespace abic::covariance
