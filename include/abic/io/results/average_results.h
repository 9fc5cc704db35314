// The results of `average` and `closure`, laid out as docs/averaging.md describes.
#pragma once

#include "abic/io/base/json.h"
#include "abic/io/jobs/average_job.h"

namespace abic::io {

// Throws InputError if every fit failed.
Json average_results(const AverageJob& job, const average::FitTable& fits);
// What only the results file holds: the job's text and its data.
void write_average_inputs(const Hdf5Group& file, const AverageJob& job);

Json closure_results(const average::Closure& closure, const std::vector<average::ClosureRow>& rows);

// The candidates that together carry all but a hundredth of the weight, from the heaviest down.
std::vector<Index> heaviest_candidates(const Vector& weights);

}  // namespace abic::io
