#pragma once

#include "abic/covariance/problem.h"

namespace abic::covariance {

// Shows each block to `observe` on its way to a visitor, so that one pass over M serves both.
class ObservedPrior : public Prior {
 public:
  ObservedPrior(const Prior& prior, Visitor observe)
      : prior_(prior), observe_(std::move(observe)) {}

  void for_each_block(const Visitor& visit) const override {
    prior_.for_each_block([&](const PriorBlock& block) {
      observe_(block);
      visit(block);
    });
  }

 private:
  const Prior& prior_;
  Visitor observe_;
};

}  // namespace abic::covariance
