// The series of the ICSBEP handbook, as groups for experiments that state none.
#pragma once

#include <optional>
#include <string>

#include "abic/covariance/problem.h"

namespace abic::covariance {

// "HEU-MET-FAST-003" for such names as HEU-MET-FAST-003-12, HMF-003-12, hmf003_012 and hmf3.
std::optional<std::string> series_of(const std::string& name);

// If the experiments have no groups and most have ICSBEP's names, this makes each series a group,
// and each other experiment a group of its own. It then returns a note that says so.
std::optional<std::string> group_by_series(Responses& responses);

}  // namespace abic::covariance
