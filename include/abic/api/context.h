#pragma once

// What every function of the api takes beside its job. The api starts no MPI, sets no signal
// handler and prints nothing: its caller, the command line or Python, decides all that.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "abic/core/progress.h"
#include "abic/runner/ranks.h"

namespace abic::api {

struct Context {
  // Each of them makes the call. Only the root's job counts, and only the root gets the result.
  const runner::Ranks& ranks = runner::Ranks::alone();
  // It is asked often. Once it says so, the call saves what it can and throws Interrupted.
  std::function<bool()> should_stop = {};
  // It gets all that the user should know, on the root, as soon as it is known.
  std::function<void(const std::string&)> on_note = {};
  ProgressDisplay* progress = nullptr;

  // Does the work of one call, on all ranks, so that a failure on any reaches all. For that time
  // the stop and the progress display are in force, and BLAS has one thread.
  void run(const std::function<void()>& work) const;
  // The same for work that the root does by itself.
  void run_on_root(const std::function<void()>& work) const;

  void note(const std::string& text) const;
  void note(const std::vector<std::string>& texts) const;
};

// A file to write. A call claims it before the work starts, so that a refusal costs nothing.
struct Output {
  std::filesystem::path path;
  // Whether to replace a file that the same command did not write.
  bool overwrite = false;
};

}  // namespace abic::api
