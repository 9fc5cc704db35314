#include <cstdlib>

namespace {

// The property tests try the same cases in every run, unless RC_PARAMS asks for others.
[[maybe_unused]] const int SEEDED = setenv("RC_PARAMS", "seed=1", 0);

}  // namespace
