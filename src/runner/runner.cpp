#include "abic/runner/runner.h"

#include <atomic>
#include <csignal>
#include <deque>
#include <exception>

#include "runner/ledger.h"
#include "runner/messages.h"
#include "runner/run.h"

namespace abic {
namespace {

std::atomic<bool> signalled = false;

// A worker holds its next run before it needs it, because the root answers only between blocks.
constexpr int RUNS_IN_HAND = 3;

// The root deals runs, and does its own share between messages.
class Root {
 public:
  Root(int ranks, Experiment& experiment) : experiment_(experiment), workers_(ranks - 1) {
    for (int turn = 0; turn < RUNS_IN_HAND; ++turn) {
      for (int rank = 1; rank < ranks; ++rank) hungry_.push_back(rank);
    }
  }
  Root(const Root&) = delete;
  Root& operator=(const Root&) = delete;

  // However the run ends, no worker is left waiting.
  ~Root() {
    for (int rank = 1; rank <= workers_; ++rank) mailbox_.send(rank, Tag::stop);
    for (int present = workers_; present > 0;) {
      const std::optional<Message> message = mailbox_.receive();
      if (!message) Mailbox::pause();
      if (message && message->tag == Tag::farewell) --present;
    }
  }

  // Returns when the ledger is complete or the run is interrupted.
  void lead(Ledger& ledger) {
    std::optional<RunInProgress> own;
    while (!ledger.is_complete() && !signalled) {
      if (!own) {
        if (std::optional<Run> run = ledger.deal(0)) own.emplace(std::move(*run));
      }
      if (workers_ > 0 && !serve_workers(ledger)) return;
      if (!own) {
        Mailbox::pause();
      } else if (do_block(*own)) {
        ledger.accept(0, std::move(*own).finished());
        own.reset();
      }
      if (failure_) return;
    }
  }

  void throw_own_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // The experiment's failure waits until the prefix is saved.
  bool do_block(RunInProgress& run) {
    try {
      return run.do_block(experiment_);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      return false;
    }
  }

  // Returns false if a worker interrupts the run.
  bool serve_workers(Ledger& ledger) {
    // A bounded number, so that the dealing below gets its turn.
    for (int taken = 0; taken < workers_ * RUNS_IN_HAND; ++taken) {
      const std::optional<Message> message = mailbox_.receive();
      if (!message) break;
      if (message->tag == Tag::interrupt) return false;
      ledger.accept(message->source, Run::unpacked(message->body));
      hungry_.push_back(message->source);
    }
    while (!hungry_.empty()) {
      const std::optional<Run> run = ledger.deal(hungry_.front());
      if (!run) break;
      mailbox_.send(hungry_.front(), Tag::run, run->packed());
      hungry_.pop_front();
    }
    return true;
  }

  Experiment& experiment_;
  int workers_;
  Mailbox mailbox_;
  // One entry for each run that a worker lacks.
  std::deque<int> hungry_;
  std::exception_ptr failure_;
};

void work(Experiment& experiment) {
  Mailbox mailbox;
  std::deque<RunInProgress> runs;
  std::exception_ptr failure;
  bool interrupted = false;
  while (true) {
    if (const std::optional<Message> message = mailbox.receive()) {
      if (message->tag == Tag::stop) break;
      runs.emplace_back(Run::unpacked(message->body));
    } else if (!interrupted && (signalled || failure)) {
      mailbox.send(0, Tag::interrupt);
      interrupted = true;
    } else if (interrupted || runs.empty()) {
      Mailbox::pause();
    } else {
      try {
        if (!runs.front().do_block(experiment)) continue;
        mailbox.send(0, Tag::result, std::move(runs.front()).finished().packed());
        runs.pop_front();
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    }
  }
  mailbox.send(0, Tag::farewell);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

bool run_blocks(const Ranks& ranks, Experiment& experiment, const RunGoal& goal, RunState& state,
                RunListener& listener) {
  std::string outcome;
  ranks.together([&] {
    if (!ranks.is_root()) return work(experiment);
    Root root(ranks.size(), experiment);
    Ledger ledger(experiment, goal, ranks.size(), state, listener);
    root.lead(ledger);
    if (!ledger.is_complete()) listener.interrupted(state);
    root.throw_own_failure();
    outcome = ledger.is_complete() ? "complete" : "stopped";
  });
  ranks.broadcast(outcome);
  return outcome == "complete";
}

std::vector<double> collect_records(const Ranks& ranks, Experiment& experiment,
                                    std::int64_t samples) {
  struct Collector : RunListener {
    void keep(std::span<const double> block) override {
      records.insert(records.end(), block.begin(), block.end());
    }
    std::vector<double> records;
  } collector;
  RunState state;
  run_blocks(ranks, experiment, {samples}, state, collector);
  return std::move(collector.records);
}

void stop_on_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGUSR1, &action, nullptr);
  // A second Ctrl-C ends the process at once.
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace abic
