#include "abic/runner/chunk.h"

#include <algorithm>

#include "abic/core/stopwatch.h"

namespace abic::runner {

std::vector<double> Chunk::packed() const {
  std::vector<double> body = {static_cast<double>(first_block), static_cast<double>(blocks),
                              static_cast<double>(samples), seconds,
                              static_cast<double>(tally.size())};
  body.reserve(body.size() + tally.size() + records.size());
  body.insert(body.end(), tally.begin(), tally.end());
  body.insert(body.end(), records.begin(), records.end());
  return body;
}

Chunk Chunk::unpacked(const std::vector<double>& body) {
  const auto whole = [&](int place) { return static_cast<std::int64_t>(body[place]); };
  const auto tally = body.begin() + 5, records = tally + whole(4);
  return {whole(0), whole(1), whole(2), body[3], {tally, records}, {records, body.end()}};
}

bool ChunkInProgress::do_block(Workload& workload) {
  const Stopwatch clock;
  const std::int64_t block_size = workload.block_size();
  const std::int64_t done = tree_.blocks() * block_size;
  const std::int64_t count = std::min(block_size, chunk_.samples - done);
  const std::size_t record_size = workload.record_size();
  chunk_.records.resize(chunk_.samples * record_size);
  Tally tally(workload.tally_size());
  workload.run_block(chunk_.first_block * block_size + done, count, tally,
                     std::span(chunk_.records).subspan(done * record_size, count * record_size));
  tree_.append(1, std::move(tally));
  chunk_.seconds += clock.seconds();
  return tree_.blocks() == chunk_.blocks;
}

Chunk ChunkInProgress::finished() && {
  chunk_.tally = tree_.subtrees().front();
  return std::move(chunk_);
}

}  // namespace abic::runner
