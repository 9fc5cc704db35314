#include "abic/runner/runner.h"

#include <atomic>
#include <csignal>
#include <ctime>
#include <deque>
#include <exception>

#include "abic/core/stopwatch.h"
#include "abic/runner/chunk.h"
#include "abic/runner/ledger.h"
#include "runner/mailbox.h"

namespace abic::runner {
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

// The root deals chunks, and does its own share between messages.
class Root {
 public:
  Root(int ranks, Workload& workload, RunListener& listener)
      : workload_(workload), listener_(listener), workers_(ranks - 1) {
    for (int turn = 0; turn < Ledger::CHUNKS_IN_HAND; ++turn) {
      for (int rank = 1; rank < ranks; ++rank) hungry_.push_back(rank);
    }
  }
  Root(const Root&) = delete;
  Root& operator=(const Root&) = delete;

  // However the run ends, no worker is left waiting.
  ~Root() {
    for (int rank = 1; rank <= workers_; ++rank) mailbox_.send(rank, Tag::stop);
    for (int present = workers_; present > 0;) {
      const std::vector<Message> messages = mailbox_.receive();
      if (messages.empty()) pause_briefly();
      for (const Message& message : messages) present -= message.tag == Tag::farewell ? 1 : 0;
    }
  }

  // Returns when the ledger is complete or the run is interrupted.
  void lead(Ledger& ledger, const RunState& state) {
    std::optional<ChunkInProgress> own;
    std::int64_t announced = state.samples;
    while (!ledger.is_complete() && !signalled && !failure_ && !is_interrupted_) {
      if (state.samples > announced) listener_.advanced(state);
      announced = state.samples;
      if (!own) {
        if (std::optional<Chunk> chunk = ledger.deal(0)) own.emplace(std::move(*chunk));
      }
      const bool had_mail = workers_ > 0 && serve_workers(ledger);
      // A block can take long, so all who wait are served first.
      if (had_mail) continue;
      if (!own) {
        pause_briefly();
      } else if (do_block(*own)) {
        ledger.accept(0, std::move(*own).finished());
        own.reset();
      }
    }
  }

  void throw_own_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // The workload's failure waits until the prefix is saved.
  bool do_block(ChunkInProgress& chunk) {
    try {
      return chunk.do_block(workload_);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      return false;
    }
  }

  // Returns whether any had written.
  bool serve_workers(Ledger& ledger) {
    const Stopwatch clock;
    const std::vector<Message> messages = mailbox_.receive();
    for (const Message& message : messages) {
      is_interrupted_ |= message.tag == Tag::interrupt;
      if (message.tag != Tag::result) continue;
      ledger.accept(message.rank, Chunk::unpacked(message.body));
      hungry_.push_back(message.rank);
    }
    while (!hungry_.empty()) {
      const std::optional<Chunk> chunk = ledger.deal(hungry_.front());
      if (!chunk) break;
      mailbox_.send(hungry_.front(), Tag::chunk, chunk->packed());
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
  Mailbox mailbox_;
  // One entry for each chunk that a worker lacks.
  std::deque<int> hungry_;
  std::exception_ptr failure_;
  bool is_interrupted_ = false;
};

void work(Workload& workload) {
  Mailbox mailbox;
  std::deque<ChunkInProgress> chunks;
  std::exception_ptr failure;
  bool interrupted = false;
  for (bool stopped = false; !stopped;) {
    const std::vector<Message> messages = mailbox.receive();
    for (const Message& message : messages) {
      stopped |= message.tag == Tag::stop;
      if (message.tag == Tag::chunk) chunks.emplace_back(Chunk::unpacked(message.body));
    }
    if (!messages.empty()) continue;
    if (!interrupted && (signalled || failure)) {
      mailbox.send(0, Tag::interrupt);
      interrupted = true;
    } else if (interrupted || chunks.empty()) {
      pause_briefly();
    } else {
      try {
        if (!chunks.front().do_block(workload)) continue;
        mailbox.send(0, Tag::result, std::move(chunks.front()).finished().packed());
        chunks.pop_front();
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    }
  }
  mailbox.send(0, Tag::farewell);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

bool run_blocks(const Ranks& ranks, Workload& workload, const RunGoal& goal, RunState& state,
                RunListener& listener) {
  bool is_complete = false;
  ranks.together([&] {
    if (!ranks.is_root()) return work(workload);
    Root root(ranks.size(), workload, listener);
    Ledger ledger(workload, goal, ranks.size(), state, listener);
    root.lead(ledger, state);
    is_complete = ledger.is_complete();
    if (!is_complete) listener.interrupted(state);
    root.throw_own_failure();
  });
  signalled = false;
  return ranks.any(is_complete);
}

bool work_on_blocks(const Ranks& ranks, Workload& workload) {
  RunState no_state;
  RunListener no_listener;
  return run_blocks(ranks, workload, {}, no_state, no_listener);
}

std::vector<double> collect_records(const Ranks& ranks, Workload& workload, std::int64_t samples) {
  struct Collector : RunListener {
    void keep(std::span<const double> block) override {
      records.insert(records.end(), block.begin(), block.end());
    }
    std::vector<double> records;
  } collector;
  RunState state;
  run_blocks(ranks, workload, {samples}, state, collector);
  return std::move(collector.records);
}

void stop_on_signals() {
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) sigaction(number, &action, nullptr);
}

}  // namespace abic::runner
