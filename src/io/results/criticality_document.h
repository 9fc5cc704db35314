// The part of an adjustment's Document and summary that docs/criticality.md describes.
#pragma once

#include "abic/adjust/results.h"
#include "abic/io/base/summary.h"

namespace abic::io {

// The lists "criticality", "worth", "libraries", "library_models" and "library_targets".
Document criticality_document(const adjust::Results& results);

// These add nothing for results that lack their lists.
void add_criticality(Summary& summary, const View& results);
void add_libraries(Summary& summary, const View& results);
void add_worth(Summary& summary, const View& results, const std::string& target);

}  // namespace abic::io
