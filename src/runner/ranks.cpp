#include "abic/runner/ranks.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "abic/core/error.h"

namespace abic {
namespace {

bool is_set(const char* variable) {
  return std::getenv(variable) != nullptr;
}

// Open MPI's mpirun, a PMIx launcher such as srun --mpi=pmix, or a PMI one such as MPICH's.
bool has_launcher() {
  return is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK") || is_set("PMI_RANK");
}

// Under a plain srun every task believes that it is alone, and would do the whole job.
void require_all_slurm_tasks(int ranks) {
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  // mpirun starts its daemons as a step of their own, whose count its ranks inherit.
  if (tasks == nullptr || is_set("OMPI_COMM_WORLD_SIZE")) return;
  if (ranks == 1 && std::atoi(tasks) > 1) {
    throw InputError(
        "abic sees 1 rank of {} tasks, so each task would do the whole job by itself; start it "
        "with srun --mpi=pmix or with mpirun",
        tasks);
  }
}

void broadcast_from(int source, std::string& bytes) {
  std::uint64_t size = bytes.size();
  MPI_Bcast(&size, 1, MPI_UINT64_T, source, MPI_COMM_WORLD);
  bytes.resize(size);
  constexpr std::uint64_t PIECE = 1 << 30;
  for (std::uint64_t done = 0; done < size; done += PIECE) {
    MPI_Bcast(bytes.data() + done, static_cast<int>(std::min(PIECE, size - done)), MPI_BYTE, source,
              MPI_COMM_WORLD);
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
  require_all_slurm_tasks(size_);
}

Ranks::~Ranks() {
  if (!uses_mpi_) return;
  // A launcher kills all ranks once one ends with an error, perhaps before the root has spoken.
  MPI_Barrier(MPI_COMM_WORLD);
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
    failure = is_root() ? fmt::format("R{}", error.what())
                        : fmt::format("Ron rank {}: {}", rank_, error.what());
  }
  int failed_rank = failure.empty() ? size_ : rank_;
  MPI_Allreduce(MPI_IN_PLACE, &failed_rank, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (failed_rank == size_) return;
  broadcast_from(failed_rank, failure);
  if (failure.front() == 'I') throw InputError("{}", failure.substr(1));
  throw RunError("{}", failure.substr(1));
}

void Ranks::on_root(const std::function<void()>& work) const {
  together([&] {
    if (is_root()) work();
  });
}

void Ranks::broadcast(std::string& bytes) const {
  if (size_ > 1) broadcast_from(0, bytes);
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace abic
