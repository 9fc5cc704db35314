#include "abic/cli/process.h"

#include <mpi.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "abic/core/error.h"

namespace abic::cli {
namespace {

std::atomic<bool> signalled = false;

// Ctrl-C again, a second or more later, ends the process. Some tools, such as timeout, send one
// signal twice in a row.
void on_signal(int number) {
  static std::atomic<std::time_t> first_interrupt = 0;
  signalled = true;
  if (number != SIGINT) return;
  const std::time_t now = std::time(nullptr);
  if (first_interrupt == 0) first_interrupt = now;
  if (now > first_interrupt + 1) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
}

bool is_set(const char* variable) {
  return std::getenv(variable) != nullptr;
}

// Open MPI's mpirun, a PMIx launcher such as srun --mpi=pmix, or a PMI one such as MPICH's.
bool has_launcher() {
  return is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK") || is_set("PMI_RANK");
}

}  // namespace

Launch::Launch() {
  if (!has_launcher()) return;
  MPI_Init(nullptr, nullptr);
  world_.emplace(MPI_Comm_c2f(MPI_COMM_WORLD));
}

Launch::~Launch() {
  if (!world_) return;
  // A launcher kills all ranks once one ends with an error, perhaps before the root has spoken.
  world_->meet();
  world_.reset();
  MPI_Finalize();
}

// Under a plain srun, or the launcher of another MPI library, every task believes that it is alone.
void Launch::require_all_tasks() const {
  if (ranks().size() > 1) return;
  // The first that is set counts, since mpirun's ranks inherit the step that started its daemons.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* tasks = std::getenv(variable);
    if (tasks == nullptr) continue;
    if (std::strtol(tasks, nullptr, 10) <= 1) return;
    throw InputError(
        "abic sees 1 rank of {} tasks, so each task would do the whole job by itself; start it "
        "with srun --mpi=pmix or with the mpirun of {}, or unset {} if each task has a job of its "
        "own",
        tasks, runner::mpi_version(), variable);
  }
}

void catch_stop_signals() {
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) sigaction(number, &action, nullptr);
}

bool was_signalled() {
  return signalled;
}

}  // namespace abic::cli
