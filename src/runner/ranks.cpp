#include "abic/runner/ranks.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "abic/core/error.h"
#include "runner/mailbox.h"

namespace abic::runner {
namespace {

bool is_set(const char* variable) {
  return std::getenv(variable) != nullptr;
}

// Open MPI's mpirun, a PMIx launcher such as srun --mpi=pmix, or a PMI one such as MPICH's.
bool has_launcher() {
  return is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK") || is_set("PMI_RANK");
}

// Under a plain srun, or the launcher of another MPI library, every task believes that it is alone.
void require_to_be_alone() {
  // The first that is set counts, since mpirun's ranks inherit the step that started its daemons.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* tasks = std::getenv(variable);
    if (tasks == nullptr) continue;
    if (std::strtol(tasks, nullptr, 10) <= 1) return;
    throw InputError(
        "abic sees 1 rank of {} tasks, so each task would do the "
        "whole job by itself; start it with srun --mpi=pmix or with the mpirun of {}, or unset {} "
        "if each "
        "task has a job of its own",
        tasks, mpi_version(), variable);
  }
}

int lowest_of_all(int value) {
  MPI_Request request = MPI_REQUEST_NULL;
  // This is where ranks wait while the root reads or writes.
  MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD, &request);
  wait_for(request);
  return value;
}

std::uint64_t size_on(int source, const std::string& bytes) {
  std::uint64_t size = bytes.size();
  MPI_Bcast(&size, 1, MPI_UINT64_T, source, MPI_COMM_WORLD);
  return size;
}

void fill_from(int source, std::string& bytes) {
  constexpr std::size_t PIECE = 1 << 30;
  for (std::size_t done = 0; done < bytes.size(); done += PIECE) {
    MPI_Bcast(bytes.data() + done, static_cast<int>(std::min(PIECE, bytes.size() - done)), MPI_BYTE,
              source, MPI_COMM_WORLD);
  }
}

}  // namespace

// MPI's default error handler ends the whole job, so no call here or elsewhere checks a status.
Ranks::Ranks() : uses_mpi_(has_launcher()) {
  if (uses_mpi_) {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  if (size_ == 1) require_to_be_alone();
}

Ranks::~Ranks() {
  if (!uses_mpi_) return;
  // A launcher kills all ranks once one ends with an error, perhaps before the root has spoken.
  lowest_of_all(0);
  MPI_Finalize();
}

void Ranks::together(const std::function<void()>& work) const {
  if (size_ == 1) return work();
  // The first letter tells bad input from other failures.
  std::string failure;
  try {
    work();
  } catch (const InputError& error) {
    failure = fmt::format("I{}", error.what());
  } catch (const std::exception& error) {
    const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    failure = is_root() ? "R" : fmt::format("Ron rank {}: ", rank_);
    failure += is_memory ? "out of memory" : error.what();
  }
  const int failed_rank = lowest_of_all(failure.empty() ? size_ : rank_);
  if (failed_rank == size_) return;
  failure.resize(size_on(failed_rank, failure));
  fill_from(failed_rank, failure);
  if (failure.front() == 'I') throw InputError("{}", failure.substr(1));
  throw RunError("{}", failure.substr(1));
}

void Ranks::on_root(const std::function<void()>& work) const {
  together([&] {
    if (is_root()) work();
  });
}

bool Ranks::any(bool condition) const {
  return size_ == 1 ? condition : lowest_of_all(condition ? 0 : 1) == 0;
}

void Ranks::broadcast(std::string& bytes) const {
  if (size_ == 1) return;
  const std::uint64_t size = size_on(0, bytes);
  together([&] { bytes.resize(size); });
  fill_from(0, bytes);
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace abic::runner
