#pragma once

// The processes that work on a job together.
//
// Each function that all ranks call begins by asking whether any has failed, and together() answers
// that question for a rank that throws. So within together(), an exception anywhere on any rank
// reaches the others at their next such call, and none is left waiting.

#include <functional>
#include <optional>
#include <string>

namespace abic::runner {

class Ranks {
 public:
  // This process by itself, with no use of MPI.
  static const Ranks& alone();

  // The processes of an MPI communicator, given by its Fortran handle, which is an integer in every
  // MPI library. All of them call this. Messages go through a private copy of it.
  explicit Ranks(int communicator);
  ~Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  // The root is rank 0. It alone reads and writes files.
  bool is_root() const { return rank_ == 0; }
  // The Fortran handle of the private copy.
  int communicator() const { return communicator_.value(); }

  // Every rank calls each of the functions below.

  // If `work` throws on any rank, this throws on all of them, with the error of the lowest. `work`
  // may itself call these functions.
  void together(const std::function<void()>& work) const;
  // The same, but only the root does the work.
  void on_root(const std::function<void()>& work) const;
  // Tells every rank whether `condition` holds on any.
  bool any(bool condition) const;
  // Returns once all ranks are here.
  void meet() const { any(false); }
  // Gives every rank the root's bytes.
  void broadcast(std::string& bytes) const;

 private:
  struct Failure;

  Ranks() = default;
  bool agree(Failure failure, bool condition) const;
  void copy_from(int source, std::string& bytes, std::size_t size) const;
  std::size_t size_on(int source, const std::string& bytes) const;

  std::optional<int> communicator_;
  int rank_ = 0;
  int size_ = 1;
  // Whether the last thing that the ranks agreed on was a failure, which all are now throwing.
  mutable bool all_have_failed_ = false;
};

std::string mpi_version();

}  // namespace abic::runner
