#include "runner/mailbox.h"

#include <chrono>
#include <thread>

namespace abic::runner {
namespace {

// Enough to keep the root busy, and few enough that it soon answers them.
constexpr int MESSAGES_AT_ONCE = 256;

bool find_message(MPI_Comm communicator, MPI_Status& status) {
  int found = 0;
  // Open MPI moves messages only after it has looked, so one look can miss one that is there.
  for (int look = 0; look < 2 && found == 0; ++look) {
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator, &found, &status);
  }
  return found != 0;
}

}  // namespace

void pause_briefly() {
  std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void wait_for(MPI_Request& request) {
  for (int done = 0, tries = 0; done == 0; ++tries) {
    // A long message moves one piece a try, so only some tries are followed by a pause.
    if (tries % 32 == 31) pause_briefly();
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
}

Mailbox::Transfers::~Transfers() {
  for (MPI_Request& request : requests_) wait_for(request);
}

std::vector<Message> Mailbox::Transfers::take_finished() {
  if (requests_.empty()) return {};
  int count = 0;
  std::vector<int> places(requests_.size());
  MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, places.data(),
               MPI_STATUSES_IGNORE);
  std::vector<Message> finished;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i] == MPI_REQUEST_NULL) {
      finished.push_back(std::move(messages_[i]));
    } else {
      std::swap(messages_[kept], messages_[i]);
      requests_[kept++] = requests_[i];
    }
  }
  messages_.resize(kept);
  requests_.resize(kept);
  return finished;
}

void Mailbox::send(int rank, Tag tag, std::vector<double> body) {
  outgoing_.add({rank, tag, std::move(body)}, [&](const Message& message, MPI_Request* request) {
    MPI_Isend(message.body.data(), static_cast<int>(message.body.size()), MPI_DOUBLE, message.rank,
              static_cast<int>(message.tag), communicator_, request);
  });
}

std::vector<Message> Mailbox::receive() {
  outgoing_.take_finished();
  MPI_Status status;
  for (int taken = 0; taken < MESSAGES_AT_ONCE && find_message(communicator_, status); ++taken) {
    int size = 0;
    MPI_Get_count(&status, MPI_DOUBLE, &size);
    incoming_.add({status.MPI_SOURCE, static_cast<Tag>(status.MPI_TAG), std::vector<double>(size)},
                  [&](Message& message, MPI_Request* request) {
                    MPI_Irecv(message.body.data(), size, MPI_DOUBLE, message.rank, status.MPI_TAG,
                              communicator_, request);
                  });
  }
  return incoming_.take_finished();
}

}  // namespace abic::runner
