// The messages between the root and the other ranks. Each is a list of doubles with a tag.
#pragma once

#include <mpi.h>

#include <vector>

#include "abic/runner/ranks.h"

namespace abic::runner {

enum class Tag : int {
  chunk,      // to a worker: a Chunk to do
  stop,       // to a worker: drop everything and say farewell
  result,     // to the root: a finished Chunk
  interrupt,  // to the root: a worker was told to stop, or met an error
  farewell,   // to the root: a worker's last message
};

struct Message {
  int rank = 0;
  Tag tag = Tag::stop;
  std::vector<double> body;
};

// For a rank with nothing to do. MPI's own waits spin, which starves ranks that share a core.
void pause_briefly();
void wait_for(MPI_Request& request);

// Sends and receives without blocking. A long message may move only while its sender is in MPI,
// which is between blocks, and the root cannot wait for that.
class Mailbox {
 public:
  explicit Mailbox(const Ranks& ranks) : communicator_(MPI_Comm_f2c(ranks.communicator())) {}
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;

  void send(int rank, Tag tag, std::vector<double> body = {});
  // The messages that have arrived in full. A short one can overtake a long one.
  std::vector<Message> receive();

 private:
  // Messages on their way. It waits for them when it goes.
  class Transfers {
   public:
    ~Transfers();
    // Makes the call that starts the transfer, as start(message, request).
    template <class Start>
    void add(Message message, Start start) {
      start(messages_.emplace_back(std::move(message)), &requests_.emplace_back(MPI_REQUEST_NULL));
    }
    std::vector<Message> take_finished();

   private:
    std::vector<Message> messages_;
    std::vector<MPI_Request> requests_;
  };

  MPI_Comm communicator_;
  Transfers outgoing_;
  Transfers incoming_;
};

}  // namespace abic::runner
