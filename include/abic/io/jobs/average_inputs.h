// The keys of an averaging job that give errors and correlations beside those of its points, and
// that take numbers from the results of earlier jobs. docs/two-stages.md lists them.
#pragma once

#include "abic/average/input_spec.h"
#include "abic/io/jobs/average_data.h"

namespace abic::io {

// Reads `correlations` and `same_samples`. Returns the job with a plain number for each constant
// that has an error, and with text for each prior that comes from a result.
JobValue take_inputs(const JobValue& job, average::InputSpec& inputs, ReadingLog& log);

// Whether the value is a table such as { result = "pion.h5", observable = "E0" }.
bool is_reference(const JobValue& value);
// The position among the results of the one that `value` gives, which is added if it is new.
Index add_result(const JobValue& value, average::FirstResults& results, ReadingLog& log);
// Throws InputError, for `at`, unless that result has the observable, with an error.
average::Reference reference_to(Index result, const std::string& observable,
                                const average::FirstResults& results, const JobValue& at);

// Whether `data` gives a table of points, and not samples.
bool gives_points(const JobValue& data);
// Such points, of which the means and some variables may come from results.
average::MeanData read_means(const JobValue& data, std::set<std::string, std::less<>> in_formulas,
                             average::InputSpec& inputs, ReadingLog& log);

}  // namespace abic::io
