// A study's results as JSON and in its file. docs/reference.md gives both layouts.
#pragma once

#include "abic/io/json.h"
#include "abic/io/run_file.h"
#include "abic/study/study.h"

namespace abic {

Json study_json(const Study& study, const std::vector<ScanResults>& scans, const Tally& tally,
                std::int64_t samples);

// The true Vm and the histograms.
void write_study_details(const Hdf5Group& file, const Study& study, const Tally& tally);

// The datasets of Study's records; none unless it keeps samples.
std::vector<RecordField> kept_fields(const Study& study);

RunIdentity identity_of(const StudySetup& setup);

}  // namespace abic
