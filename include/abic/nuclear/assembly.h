#pragma once

#include <memory>

#include "abic/covariance/problem.h"
#include "abic/nuclear/factors.h"
#include "abic/nuclear/matching.h"

namespace abic::nuclear {

// A problem's sensitivities, M and labels, but not its responses. Its parameters are the groups of
// each reaction to which some system is sensitive, or which has `earlier` factors, in order of
// zaid, isomer, MT and group. After them comes one for each reaction that gets `missing_sd`. Throws
// InputError if no reaction has a covariance.
covariance::Problem assemble_problem(const std::vector<MatchedSystem>& systems,
                                     std::shared_ptr<const CovarianceLibrary> library,
                                     double missing_sd, const std::vector<Factor>& earlier);

}  // namespace abic::nuclear
