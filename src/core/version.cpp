#include "abic/core/version.h"

namespace abic {

std::string program_version() {
  return ABIC_VERSION;
}

}  // namespace abic
