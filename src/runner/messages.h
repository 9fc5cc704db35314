// The messages between the root and the other ranks. Each is a list of doubles with a tag.
#pragma once

#include <mpi.h>

#include <chrono>
#include <list>
#include <optional>
#include <thread>
#include <vector>

namespace abic {

enum class Tag : int {
  run,        // to a worker: a Run to do
  stop,       // to a worker: drop everything and say farewell
  result,     // to the root: a finished Run
  interrupt,  // to the root: a worker got a signal or met an error
  farewell,   // to the root: a worker's last message
};

struct Message {
  int source = 0;
  Tag tag = Tag::stop;
  std::vector<double> body;
};

// Sends and receives without blocking, so that the root can work between messages.
class Mailbox {
 public:
  Mailbox() = default;
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox() {
    for (Outgoing& sent : outgoing_) MPI_Wait(&sent.request, MPI_STATUS_IGNORE);
  }

  void send(int rank, Tag tag, std::vector<double> body = {}) {
    Outgoing& sent = outgoing_.emplace_back(Outgoing{std::move(body)});
    MPI_Isend(sent.body.data(), static_cast<int>(sent.body.size()), MPI_DOUBLE, rank,
              static_cast<int>(tag), MPI_COMM_WORLD, &sent.request);
  }

  std::optional<Message> receive() {
    while (!outgoing_.empty() && has_left(outgoing_.front())) outgoing_.pop_front();
    int waiting = 0;
    MPI_Status status;
    // Open MPI moves messages only after it has looked, so one look can miss one that is there.
    for (int look = 0; look < 2 && waiting == 0; ++look) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting, &status);
    }
    if (waiting == 0) return std::nullopt;
    int size = 0;
    MPI_Get_count(&status, MPI_DOUBLE, &size);
    Message message{status.MPI_SOURCE, static_cast<Tag>(status.MPI_TAG), std::vector<double>(size)};
    MPI_Recv(message.body.data(), size, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG,
             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return message;
  }

  // For a rank with nothing to do. MPI's own waits spin, which starves ranks that share a core.
  static void pause() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

 private:
  struct Outgoing {
    std::vector<double> body;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static bool has_left(Outgoing& sent) {
    int done = 0;
    MPI_Test(&sent.request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  std::list<Outgoing> outgoing_;
};

}  // namespace abic
