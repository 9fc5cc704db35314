#include <gtest/gtest.h>

#include <cstdlib>

#include "abic/core/linalg.h"

namespace abic {
namespace {

class Environment : public testing::Environment {
 public:
  void SetUp() override {
    use_one_blas_thread();
    // The property tests try the same cases in every run, unless RC_PARAMS asks for others.
    setenv("RC_PARAMS", "seed=1", 0);
  }
};

[[maybe_unused]] const auto* const REGISTERED = testing::AddGlobalTestEnvironment(new Environment);

}  // namespace
}  // namespace abic
