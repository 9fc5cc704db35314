#include "abic/runner/run.h"

#include <algorithm>

#include "abic/core/stopwatch.h"

namespace abic {

std::vector<double> Run::packed() const {
  std::vector<double> body = {static_cast<double>(first_block), static_cast<double>(blocks),
                              static_cast<double>(samples), seconds,
                              static_cast<double>(tally.size())};
  body.reserve(body.size() + tally.size() + records.size());
  body.insert(body.end(), tally.begin(), tally.end());
  body.insert(body.end(), records.begin(), records.end());
  return body;
}

Run Run::unpacked(const std::vector<double>& body) {
  const auto whole = [&](int place) { return static_cast<std::int64_t>(body[place]); };
  const auto tally = body.begin() + 5, records = tally + whole(4);
  return {whole(0), whole(1), whole(2), body[3], {tally, records}, {records, body.end()}};
}

bool RunInProgress::do_block(Experiment& experiment) {
  const Stopwatch clock;
  const std::int64_t block_size = experiment.block_size();
  const std::int64_t done = tree_.blocks() * block_size;
  const std::int64_t count = std::min(block_size, run_.samples - done);
  const std::size_t record_size = experiment.record_size();
  run_.records.resize(run_.samples * record_size);
  Tally tally(experiment.tally_size());
  experiment.run_block(run_.first_block * block_size + done, count, tally,
                       std::span(run_.records).subspan(done * record_size, count * record_size));
  tree_.append(1, std::move(tally));
  run_.seconds += clock.seconds();
  return tree_.blocks() == run_.blocks;
}

Run RunInProgress::finished() && {
  run_.tally = tree_.subtrees().front();
  return std::move(run_);
}

}  // namespace abic
