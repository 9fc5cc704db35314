#include "abic/core/interruption.h"

#include <utility>

namespace abic {
namespace {

thread_local const StopToken* current_token = nullptr;

}  // namespace

StopToken::StopToken(std::function<bool()> is_requested)
    : is_requested_(std::move(is_requested)), outer_(std::exchange(current_token, this)) {}

StopToken::~StopToken() {
  current_token = outer_;
}

void throw_if_stopped() {
  if (current_token != nullptr && current_token->is_requested())
    throw Interrupted("stopped with nothing new to save");
}

}  // namespace abic
