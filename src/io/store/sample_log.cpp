#include "abic/io/store/sample_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "abic/core/error.h"

namespace abic::io {
namespace {

constexpr Index NUMBER_BYTES = sizeof(double);
// Linux takes a write of whole, aligned megabytes several times as fast as small ones.
constexpr Index WRITE_NUMBERS = (1 << 20) / NUMBER_BYTES;
constexpr Index COPY_NUMBERS = (32 << 20) / NUMBER_BYTES;

// By this a later run tells a side file that it may replace from a user's file of that name.
constexpr std::string_view HEADER = "abic samples v2\n";
constexpr Index HEADER_NUMBERS = HEADER.size() / NUMBER_BYTES;

std::string beginning_of(const std::filesystem::path& path) {
  std::string bytes(HEADER.size(), '\0');
  std::ifstream file(path, std::ios::binary);
  bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

}  // namespace

SampleLog::SampleLog(std::filesystem::path path, std::vector<RecordField> fields, Index block_size)
    : path_(std::move(path)), fields_(std::move(fields)), block_size_(block_size) {
  for (const RecordField& field : fields_) record_size_ += field.columns.value_or(1);
}

SampleLog::~SampleLog() {
  if (descriptor_ >= 0) close(descriptor_);
}

void SampleLog::require(bool succeeded) const {
  if (!succeeded) throw RunError("{}: cannot be written: {}", path_.string(), std::strerror(errno));
}

std::span<const double> SampleLog::read_samples(Index first, Index count) {
  last_read_.resize(count * record_size_);
  const Index bytes = count * record_size_ * NUMBER_BYTES;
  if (pread(descriptor_, last_read_.data(), bytes, numbers_before(first) * NUMBER_BYTES) != bytes) {
    return {};
  }
  return last_read_;
}

void SampleLog::count(std::span<const double> block) {
  end_ = {end_.samples + std::ssize(block) / record_size_, checksum_of(block, end_.checksum)};
  if (end_.samples % block_size_ == 0) mark_ = end_;
}

bool SampleLog::is_log(const std::filesystem::path& path) {
  return std::filesystem::is_regular_file(std::filesystem::symlink_status(path)) &&
         (std::filesystem::is_empty(path) || beginning_of(path) == HEADER);
}

void SampleLog::start() {
  // A new file, in case a run that no lock kept out still writes to the old one.
  unlink(path_.c_str());
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  require(descriptor_ >= 0);
  // The header goes out with the first samples.
  header_numbers_ = HEADER_NUMBERS;
  pending_.resize(HEADER_NUMBERS);
  std::memcpy(pending_.data(), HEADER.data(), HEADER.size());
}

void SampleLog::resume(const LogMark& mark) {
  descriptor_ = open(path_.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor_ < 0) {
    throw InputError("its kept samples in {} cannot be opened: {}", path_.string(),
                     std::strerror(errno));
  }
  header_numbers_ = beginning_of(path_) == HEADER ? HEADER_NUMBERS : 0;
  for (Index first = 0; first < mark.samples; first += block_size_) {
    count(read_samples(first, block_size_));
  }
  if (mark_.checksum != mark.checksum) {
    throw InputError("its kept samples in {} are damaged", path_.string());
  }
  committed_samples_ = mark.samples;
}

void SampleLog::restore(const Hdf5Group& results, const LogMark& mark) {
  start();
  std::vector<Hdf5Dataset> datasets;
  for (const RecordField& field : fields_) {
    const Shape shape = datasets.emplace_back(results.dataset(field.path)).shape();
    if (shape.empty() || shape.front() < mark.samples || shape != field.shape_for(shape.front())) {
      throw InputError("its kept samples in /{} have the wrong shape", field.path);
    }
  }
  std::vector<double> block(block_size_ * record_size_);
  while (end_.samples < mark.samples) {
    double* values = block.data();
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      datasets[i].read_rows(end_.samples, block_size_, values);
      values += block_size_ * fields_[i].columns.value_or(1);
    }
    append(block);
  }
  if (mark_.checksum != mark.checksum) throw InputError("its kept samples are damaged");
}

void SampleLog::write_pending(std::size_t numbers) {
  std::span<const std::byte> bytes = std::as_bytes(std::span(pending_).first(numbers));
  Index offset = (numbers_before(end_.samples) - std::ssize(pending_)) * NUMBER_BYTES;
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    require(written > 0);
    bytes = bytes.subspan(written);
    offset += written;
  }
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<Index>(numbers));
}

void SampleLog::append(std::span<const double> block) {
  pending_.insert(pending_.end(), block.begin(), block.end());
  count(block);
  const Index ready = std::ssize(pending_) - numbers_before(end_.samples) % WRITE_NUMBERS;
  if (ready > 0) write_pending(ready);
}

void SampleLog::commit() {
  write_pending(pending_.size());
  require(fsync(descriptor_) == 0);
  committed_samples_ = end_.samples;
}

// The copy then reuses their room, in the page cache and on the disk. A file system that cannot
// make holes keeps them.
void SampleLog::release_samples_before(Index sample) const {
  const Index first = (numbers_before(committed_samples_) / WRITE_NUMBERS + 1) * WRITE_NUMBERS;
  const Index end = numbers_before(sample) / WRITE_NUMBERS * WRITE_NUMBERS;
  if (end <= first) return;
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first * NUMBER_BYTES,
            (end - first) * NUMBER_BYTES);
}

void SampleLog::move_to(const Hdf5Group& results) {
  write_pending(pending_.size());
  std::vector<Hdf5Dataset> datasets;
  for (const RecordField& field : fields_) {
    datasets.push_back(results.create_dataset(field.path, field.shape_for(end_.samples)));
  }
  // Each dataset gathers its rows of many blocks, and gets them in one write.
  const Index stretch = std::max<Index>(1, COPY_NUMBERS / record_size_ / block_size_) * block_size_;
  std::vector<std::vector<double>> gathered(fields_.size());
  std::int64_t checksum = 0;
  for (Index start = 0; start < end_.samples; start += stretch) {
    const Index stop = std::min(start + stretch, end_.samples);
    for (Index first = start; first < stop; first += block_size_) {
      const Index count = std::min(block_size_, stop - first);
      const std::span<const double> block = read_samples(first, count);
      if (block.empty()) throw RunError("{}: changed during the run", path_.string());
      checksum = checksum_of(block, checksum);
      auto from = block.begin();
      for (std::size_t i = 0; i < fields_.size(); ++i) {
        const auto to = from + count * fields_[i].columns.value_or(1);
        gathered[i].insert(gathered[i].end(), from, to);
        from = to;
      }
    }
    release_samples_before(stop);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      datasets[i].write_rows(start, stop - start, gathered[i].data());
      gathered[i].clear();
    }
  }
  if (checksum != end_.checksum) throw RunError("{}: changed during the run", path_.string());
}

}  // namespace abic::io
