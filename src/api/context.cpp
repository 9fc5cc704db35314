#include "abic/api/context.h"

#include "abic/core/blas.h"
#include "abic/core/interruption.h"

namespace abic::api {

void Context::run(const std::function<void()>& work) const {
  const OneBlasThread one_thread;
  const StopToken stop(should_stop);
  const ProgressScope display(ranks.is_root() ? progress : nullptr);
  ranks.together(work);
}

void Context::run_on_root(const std::function<void()>& work) const {
  run([&] {
    if (ranks.is_root()) work();
  });
}

void Context::note(const std::string& text) const {
  if (on_note && ranks.is_root()) on_note(text);
}

void Context::note(const std::vector<std::string>& texts) const {
  for (const std::string& text : texts) note(text);
}

}  // namespace abic::api
