#pragma once

#include "abic/api/context.h"
#include "abic/io/base/document.h"
#include "abic/io/base/job_value.h"

namespace abic::api {

// Writes an adjustment's factors, ACE files and covariance into a folder, and says what they lack.
// The job's "source" is a results file of adjust, or a table of factors. Its "ace" lists files, and
// its "covariance" nuclides.
io::Document export_data(const io::JobValue& job, const Output& folder,
                         const Context& context = {});

}  // namespace abic::api
