#include "abic/runner/ranks.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "runner/mailbox.h"

namespace abic::runner {

// An exception, in a form that can be sent.
struct Ranks::Failure {
  // A real error counts before an interruption, which it may have caused.
  enum Kind : int { bad_input, other, interruption, none };

  Kind kind = none;
  std::string place;
  std::string cause;
};

const Ranks& Ranks::alone() {
  static const Ranks ranks;
  return ranks;
}

Ranks::Ranks(int communicator) {
  int is_started = 0, is_over = 0, joins_two_groups = 0;
  MPI_Initialized(&is_started);
  MPI_Finalized(&is_over);
  if (is_started == 0 || is_over != 0) {
    throw InputError("the communicator is not one of a running {}, which abic was built with",
                     mpi_version());
  }
  MPI_Comm given = MPI_Comm_f2c(communicator);
  if (given != MPI_COMM_NULL) MPI_Comm_test_inter(given, &joins_two_groups);
  if (given == MPI_COMM_NULL || joins_two_groups != 0) {
    throw InputError("the communicator must be an intracommunicator that includes this process");
  }
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(given, &copy);
  // A failure of MPI itself ends the whole job, so no call here or elsewhere checks a status.
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(copy, &rank_);
  MPI_Comm_size(copy, &size_);
  communicator_ = MPI_Comm_c2f(copy);
}

Ranks::~Ranks() {
  if (!communicator_) return;
  MPI_Comm copy = MPI_Comm_f2c(*communicator_);
  MPI_Comm_free(&copy);
}

std::size_t Ranks::size_on(int source, const std::string& bytes) const {
  std::uint64_t size = bytes.size();
  MPI_Bcast(&size, 1, MPI_UINT64_T, source, MPI_Comm_f2c(*communicator_));
  return size;
}

void Ranks::copy_from(int source, std::string& bytes, std::size_t size) const {
  // MPI counts in ints.
  constexpr std::size_t PIECE = 1 << 30;
  bytes.resize(size);
  for (std::size_t done = 0; done < size; done += PIECE) {
    MPI_Bcast(bytes.data() + done, static_cast<int>(std::min(PIECE, size - done)), MPI_BYTE, source,
              MPI_Comm_f2c(*communicator_));
  }
}

bool Ranks::agree(Failure failure, bool condition) const {
  // The least of these picks the gravest kind of failure, and the lowest rank that has it.
  std::array<int, 2> least = {failure.kind * size_ + rank_, condition ? 0 : 1};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, least.data(), least.size(), MPI_INT, MPI_MIN,
                 MPI_Comm_f2c(*communicator_), &request);
  // This is where ranks wait while the root reads or writes.
  wait_for(request);
  const int kind = least[0] / size_, source = least[0] % size_;
  all_have_failed_ = kind != Failure::none;
  if (!all_have_failed_) return least[1] == 0;

  copy_from(source, failure.place, size_on(source, failure.place));
  copy_from(source, failure.cause, size_on(source, failure.cause));
  if (kind == Failure::bad_input) throw InputError::at(failure.place, "{}", failure.cause);
  if (kind == Failure::interruption) throw Interrupted(failure.cause);
  if (source == 0) throw RunError("{}", failure.cause);
  throw RunError("on rank {}: {}", source, failure.cause);
}

void Ranks::together(const std::function<void()>& work) const {
  if (size_ == 1) return work();
  all_have_failed_ = false;
  Failure failure;
  try {
    try {
      work();
    } catch (const std::bad_alloc&) {
      throw RunError("out of memory");
    }
  } catch (const std::exception& error) {
    if (all_have_failed_) throw;
    failure = {Failure::other, "", error.what()};
    if (const auto* bad_input = dynamic_cast<const InputError*>(&error)) {
      failure = {Failure::bad_input, bad_input->place(), bad_input->cause()};
    } else if (dynamic_cast<const Interrupted*>(&error) != nullptr) {
      failure.kind = Failure::interruption;
    }
  }
  agree(std::move(failure), false);
}

void Ranks::on_root(const std::function<void()>& work) const {
  together([&] {
    if (is_root()) work();
  });
}

bool Ranks::any(bool condition) const {
  return size_ == 1 ? condition : agree({}, condition);
}

void Ranks::broadcast(std::string& bytes) const {
  if (size_ == 1) return;
  meet();
  const std::size_t size = size_on(0, bytes);
  together([&] { bytes.resize(size); });
  copy_from(0, bytes, size);
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace abic::runner
