#include <gtest/gtest.h>

#include <cstdlib>

#include "abic/core/blas.h"

namespace abic {
namespace {

class Environment : public testing::Environment {
 public:
  void SetUp() override {
    // The property tests try the same cases in every run, unless RC_PARAMS asks for others.
    setenv("RC_PARAMS", "seed=1", 0);
  }

 private:
  OneBlasThread one_thread_;
};

[[maybe_unused]] const auto* const REGISTERED = testing::AddGlobalTestEnvironment(new Environment);

}  // namespace
}  // namespace abic
