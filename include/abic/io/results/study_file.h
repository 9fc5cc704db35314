// A study's results as JSON and in its file. docs/reference.md gives both layouts.
#pragma once

#include "abic/io/base/json.h"
#include "abic/io/store/run_file.h"
#include "abic/study/study.h"

namespace abic::io {

Json study_json(const study::Study& study, const std::vector<study::ScanResults>& scans,
                const runner::Tally& tally, std::int64_t samples);

// The true Vm and the histograms.
void write_study_details(const Hdf5Group& file, const study::Study& study,
                         const runner::Tally& tally);

// The datasets of Study's records; none unless it keeps samples.
std::vector<RecordField> kept_fields(const study::Study& study);

RunIdentity identity_of(const study::StudySetup& setup);

}  // namespace abic::io
