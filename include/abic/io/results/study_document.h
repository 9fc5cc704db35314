#pragma once

// A study's results as columns. docs/reference.md lists the keys.

#include "abic/io/base/document.h"
#include "abic/io/store/sample_log.h"
#include "abic/study/study.h"

namespace abic::io {

Document document_of(const study::Results& results);

// The datasets of Study's records; none unless it keeps samples.
std::vector<RecordField> kept_fields(const study::Study& study);

}  // namespace abic::io
