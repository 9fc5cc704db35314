// The processes of a run. Alone, there is one and MPI is never started.
#pragma once

#include <functional>
#include <string>

namespace abic::runner {

class Ranks {
 public:
  // Starts MPI if a launcher started this process. Throws InputError if it started several
  // that cannot reach each other.
  Ranks();
  ~Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }

  // Every rank calls this. If `work` throws on any of them, it throws on all of them, with the
  // message of the lowest, so that none is left waiting.
  void together(const std::function<void()>& work) const;
  // The same, but only the root does the work.
  void on_root(const std::function<void()>& work) const;

  // Tells every rank whether `condition` holds on any.
  bool any(bool condition) const;
  // Gives every rank the root's bytes.
  void broadcast(std::string& bytes) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  bool uses_mpi_ = false;
};

std::string mpi_version();

}  // namespace abic::runner
