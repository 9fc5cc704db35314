#pragma once

#include <string>

namespace abic {

std::string program_version();

}  // namespace abic
