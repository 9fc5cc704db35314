// The parts of results that say where M came from and what was done to it. An import, an adjustment
// and a study share them. docs/adjustment.md lists the keys.
#pragma once

#include <vector>

#include "abic/covariance/provenance.h"
#include "abic/io/base/document.h"
#include "abic/io/base/summary.h"
#include "abic/nuclear/prior_review.h"

namespace abic::io {

// The members "repaired_blocks" and "repair_effects".
Document document_of(const nuclear::PriorReview& review);
// Their tables, if the results have any.
void add_repair(Summary& summary, const View& results);

// The list "without_covariance".
Node missing_node(const std::vector<covariance::MissingReaction>& missing);
// Its table, of at most so many reactions, if the results have any.
void add_missing(Summary& summary, const View& results, std::size_t most);

Node files_node(const std::vector<covariance::InputFile>& files);

}  // namespace abic::io
