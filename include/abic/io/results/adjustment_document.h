// An adjustment's results as a Document, a file and CSV tables. docs/adjustment.md lists the keys.
#pragma once

#include <string>
#include <vector>

#include "abic/adjust/results.h"
#include "abic/io/base/document.h"

namespace abic::io {

class Hdf5Group;

// All that the JSON has.
Document document_of(const adjust::Results& results);

// The lists "inputs" and "import_inputs", which only the results file has.
Document inputs_document(const std::vector<covariance::InputFile>& inputs,
                         const adjust::Results& results);

// The list of records "parameters", which only the results file has, and "group_boundaries" if
// there are any. This and the next two need adjust::add_parameter_sds() first.
Document parameters_document(const adjust::Results& results);

// Writes the Document, the parameters, the job, and M' in factored form.
void write_adjustment(const Hdf5Group& file, const Document& document,
                      const adjust::Results& results, const std::string& job_text);

// The text of one of ADJUSTMENT_TABLES.
std::string adjustment_csv(const std::string& table, const View& document,
                           const adjust::Results& results);

inline const std::vector<std::string> ADJUSTMENT_TABLES = {"models",
                                                           "theta",
                                                           "targets",
                                                           "experiments",
                                                           "similarity",
                                                           "uncertainty_by_nuclide",
                                                           "uncertainty_by_reaction",
                                                           "uncertainty_by_pair",
                                                           "parameters",
                                                           "criticality",
                                                           "worth",
                                                           "library_models",
                                                           "library_targets"};

}  // namespace abic::io
