#include "abic/runner/runner.h"

#include <algorithm>
#include <deque>
#include <exception>

#include "abic/core/interruption.h"
#include "abic/core/stopwatch.h"
#include "abic/runner/chunk.h"
#include "abic/runner/ledger.h"
#include "runner/mailbox.h"

namespace abic::runner {
namespace {

// The root deals chunks, and does its own share between messages.
class Root {
 public:
  Root(const Ranks& ranks, Workload& workload, RunListener& listener)
      : workload_(workload), listener_(listener), workers_(ranks.size() - 1) {
    if (workers_ > 0) mailbox_.emplace(ranks);
    for (int turn = 0; turn < Ledger::CHUNKS_IN_HAND; ++turn) {
      for (int rank = 1; rank <= workers_; ++rank) hungry_.push_back(rank);
    }
  }
  Root(const Root&) = delete;
  Root& operator=(const Root&) = delete;

  // However the run ends, no worker is left waiting.
  ~Root() {
    for (int rank = 1; rank <= workers_; ++rank) mailbox_->send(rank, Tag::stop);
    for (int present = workers_; present > 0;) {
      const std::vector<Message> messages = mailbox_->receive();
      if (messages.empty()) pause_briefly();
      for (const Message& message : messages) present -= message.tag == Tag::farewell ? 1 : 0;
    }
  }

  // Returns when the ledger is complete or the run is interrupted.
  void lead(Ledger& ledger, const RunState& state) {
    std::optional<ChunkInProgress> own;
    std::int64_t announced = state.samples;
    while (!ledger.is_complete() && !failure_ && !is_interrupted_) {
      if (state.samples > announced) listener_.advanced(state);
      announced = state.samples;
      if (!own) {
        if (std::optional<Chunk> chunk = ledger.deal(0)) own.emplace(std::move(*chunk));
      }
      const bool had_mail = workers_ > 0 && serve_workers(ledger);
      // A block can take long, so all who wait are served first.
      if (had_mail) continue;
      if (do_block(own)) {
        ledger.accept(0, std::move(*own).finished());
        own.reset();
      }
    }
  }

  void throw_own_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // Returns whether that finished the chunk. A failure or a stop waits until the prefix is saved.
  bool do_block(std::optional<ChunkInProgress>& chunk) {
    try {
      throw_if_stopped();
      if (chunk) return chunk->do_block(workload_);
      pause_briefly();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    return false;
  }

  // Returns whether any had written.
  bool serve_workers(Ledger& ledger) {
    const Stopwatch clock;
    const std::vector<Message> messages = mailbox_->receive();
    for (const Message& message : messages) {
      is_interrupted_ |= message.tag == Tag::interrupt;
      if (message.tag != Tag::result) continue;
      ledger.accept(message.rank, Chunk::unpacked(message.body));
      hungry_.push_back(message.rank);
    }
    while (!hungry_.empty()) {
      const std::optional<Chunk> chunk = ledger.deal(hungry_.front());
      if (!chunk) break;
      mailbox_->send(hungry_.front(), Tag::chunk, chunk->packed());
      hungry_.pop_front();
    }
    if (messages.empty()) return false;
    ledger.note_merges(std::ssize(messages), clock.seconds());
    listener_.merged(std::ssize(messages), clock.seconds());
    return true;
  }

  Workload& workload_;
  RunListener& listener_;
  int workers_;
  std::optional<Mailbox> mailbox_;
  // One entry for each chunk that a worker lacks.
  std::deque<int> hungry_;
  std::exception_ptr failure_;
  bool is_interrupted_ = false;
};

// A worker does the chunks that it is sent, until the root says stop.
class Worker {
 public:
  Worker(const Ranks& ranks, Workload& workload) : workload_(workload), mailbox_(ranks) {}

  void work() {
    while (!is_dismissed_) {
      try {
        step();
      } catch (const std::exception&) {
        if (failure_) continue;
        failure_ = std::current_exception();
        mailbox_.send(0, Tag::interrupt);
      }
    }
    mailbox_.send(0, Tag::farewell);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void step() {
    const std::vector<Message> messages = mailbox_.receive();
    is_dismissed_ = std::ranges::count(messages, Tag::stop, &Message::tag) > 0;
    for (const Message& message : messages) {
      if (message.tag == Tag::chunk) chunks_.emplace_back(Chunk::unpacked(message.body));
    }
    if (!messages.empty()) return;
    if (failure_) return pause_briefly();
    throw_if_stopped();
    if (chunks_.empty()) return pause_briefly();
    if (!chunks_.front().do_block(workload_)) return;
    mailbox_.send(0, Tag::result, std::move(chunks_.front()).finished().packed());
    chunks_.pop_front();
  }

  Workload& workload_;
  Mailbox mailbox_;
  std::deque<ChunkInProgress> chunks_;
  std::exception_ptr failure_;
  bool is_dismissed_ = false;
};

}  // namespace

void run_blocks(const Ranks& ranks, Workload& workload, const RunGoal& goal, RunState& state,
                RunListener& listener) {
  // From here on the ranks talk in pairs, and would not hear of an earlier failure.
  ranks.meet();
  ranks.together([&] {
    if (!ranks.is_root()) return Worker(ranks, workload).work();
    Root root(ranks, workload, listener);
    Ledger ledger(workload, goal, ranks.size(), state, listener);
    root.lead(ledger, state);
    if (ledger.is_complete()) return;
    const StopToken lets_it_save({});
    listener.interrupted(state);
    root.throw_own_failure();
  });
}

void work_on_blocks(const Ranks& ranks, Workload& workload) {
  RunState no_state;
  RunListener no_listener;
  run_blocks(ranks, workload, {}, no_state, no_listener);
}

}  // namespace abic::runner
