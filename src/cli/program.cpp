#include <fmt/format.h>
#include <hwy/highway.h>
#include <nlopt.h>

#include <boost/version.hpp>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/cli/process.h"
#include "abic/cli/progress.h"
#include "abic/core/batch.h"
#include "abic/core/blas.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/version.h"
#include "abic/io/base/hdf5.h"

namespace abic::cli {
namespace {

void print_overview() {
  fmt::print(
      "Usage: abic COMMAND [options]\n\n"
      "Chooses statistical models by information criteria, and measures by Monte Carlo how well\n"
      "that choice works. It runs alone, under mpirun, or under srun --mpi=pmix.\n\n");
  for (const Command& command : all_commands()) {
    fmt::print("  {:<9}{}\n", command.name, command.summary);
  }
  fmt::print("\nabic COMMAND --help gives its options and an example; abic --version the build.\n");
}

void print_version() {
  int major = 0, minor = 0, patch = 0;
  nlopt_version(&major, &minor, &patch);
  fmt::print("abic {}\nvectors: {}, {} doubles wide\n", program_version(), vector_target(),
             vector_width());
  fmt::print("{}\n{}\nHDF5 {}\nNLopt {}.{}.{}\n", runner::mpi_version(), blas_version(),
             io::hdf5_version(), major, minor, patch);
  fmt::print("Highway {}.{}.{}\nEigen {}\nBoost {}.{}\n", HWY_MAJOR, HWY_MINOR, HWY_PATCH,
             ABIC_EIGEN_VERSION, BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000);
}

void run_command(const Command& command, const Arguments& arguments, const runner::Ranks& ranks) {
  if (arguments.has("help")) return ranks.on_root([&] { print_text(help_text(command)); });
  ProgressOnStandardError progress;
  const api::Context context = {.ranks = command.uses_ranks ? ranks : runner::Ranks::alone(),
                                .should_stop = was_signalled,
                                .on_note = print_note,
                                .progress = &progress};
  if (command.uses_ranks || ranks.is_root()) command.run(arguments, context);
}

void dispatch(const std::vector<std::string>& words, const runner::Ranks& ranks) {
  ranks.together([] {
    if (const char* target = std::getenv("ABIC_VECTORS")) {
      with_place("ABIC_VECTORS", [&] { limit_vector_target(target); });
    }
  });
  if (words.empty()) throw InputError("a command is missing; see abic --help");
  const std::string& first = words.front();
  if (first == "--help" || first == "-h" || first == "help" || first == "--version") {
    if (first == "help" && words.size() > 1) return dispatch({words[1], "--help"}, ranks);
    return ranks.on_root(first == "--version" ? print_version : print_overview);
  }
  for (const Command& command : all_commands()) {
    if (command.name == first) {
      return run_command(command, Arguments(command, {words.begin() + 1, words.end()}), ranks);
    }
  }
  throw InputError("there is no command \"{}\"; see abic --help", first);
}

ExitStatus report(const std::exception& error, bool speaks) {
  const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  if (speaks) print_note(is_memory ? "out of memory" : error.what());
  if (dynamic_cast<const Interrupted*>(&error)) return ExitStatus::stopped_early;
  return dynamic_cast<const InputError*>(&error) ? ExitStatus::bad_input : ExitStatus::failed;
}

}  // namespace

ExitStatus run_program(const std::vector<std::string>& words) {
  end_blas_threads();
  io::skip_hdf5_cleanup_at_exit();
  // A write past the limit on file sizes then fails like any other, with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  const Launch launch;
  const runner::Ranks& ranks = launch.ranks();
  try {
    launch.require_all_tasks();
    ranks.together([&] {
      dispatch(words, ranks);
      if (std::fflush(stdout) != 0) {
        throw RunError("standard output cannot be written: {}", std::strerror(errno));
      }
    });
    return ExitStatus::done;
  } catch (const std::exception& error) {
    return report(error, ranks.is_root());
  }
}

}  // namespace abic::cli
