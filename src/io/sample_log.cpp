#include "abic/io/sample_log.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <cerrno>
#include <cstring>

#include "abic/core/error.h"

namespace abic {
namespace {

constexpr Index NUMBER_BYTES = sizeof(double);

}  // namespace

std::uint64_t checksum_of(std::span<const double> values, std::uint64_t earlier) {
  return XXH3_64bits_withSeed(values.data(), values.size_bytes(), earlier);
}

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

// Empty if the file ends too soon.
std::vector<double> SampleLog::read_samples(Index first, Index count) const {
  std::vector<double> values(count * record_size_);
  const Index bytes = count * record_size_ * NUMBER_BYTES;
  if (pread(descriptor_, values.data(), bytes, first * record_size_ * NUMBER_BYTES) != bytes) {
    values.clear();
  }
  return values;
}

void SampleLog::count(std::span<const double> block) {
  end_ = {end_.samples + std::ssize(block) / record_size_, checksum_of(block, end_.checksum)};
  if (end_.samples % block_size_ == 0) mark_ = end_;
}

void SampleLog::start() {
  // A new file, in case a run that no lock kept out still writes to the old one.
  unlink(path_.c_str());
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  require(descriptor_ >= 0);
}

void SampleLog::resume(const LogMark& mark) {
  descriptor_ = open(path_.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor_ < 0) {
    throw InputError("its kept samples in {} cannot be opened: {}", path_.string(),
                     std::strerror(errno));
  }
  for (Index first = 0; first < mark.samples; first += block_size_) {
    count(read_samples(first, block_size_));
  }
  if (mark_.checksum != mark.checksum) {
    throw InputError("its kept samples in {} are damaged", path_.string());
  }
}

void SampleLog::restore(const Hdf5Group& results, const LogMark& mark) {
  start();
  std::vector<Hdf5Dataset> datasets;
  for (const RecordField& field : fields_) {
    const Shape shape = datasets.emplace_back(results.dataset(field.path)).shape();
    if (shape.empty() || shape.front() < mark.samples ||
        Shape(shape.begin() + 1, shape.end()) !=
            Shape(!!field.columns, field.columns.value_or(0))) {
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

void SampleLog::append(std::span<const double> block) {
  std::span<const std::byte> bytes = std::as_bytes(block);
  for (Index offset = end_.samples * record_size_ * NUMBER_BYTES; !bytes.empty();) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    require(written > 0);
    bytes = bytes.subspan(written);
    offset += written;
  }
  count(block);
}

void SampleLog::commit() const {
  require(fsync(descriptor_) == 0);
}

void SampleLog::copy_to(const Hdf5Group& results) const {
  std::vector<Hdf5Dataset> datasets;
  for (const RecordField& field : fields_) {
    datasets.push_back(results.create_dataset(
        field.path, field.columns ? Shape{end_.samples, *field.columns} : Shape{end_.samples}));
  }
  std::uint64_t checksum = 0;
  for (Index first = 0; first < end_.samples; first += block_size_) {
    const Index count = std::min(block_size_, end_.samples - first);
    const std::vector<double> block = read_samples(first, count);
    checksum = checksum_of(block, checksum);
    const double* values = block.data();
    for (std::size_t i = 0; i < fields_.size() && !block.empty(); ++i) {
      datasets[i].write_rows(first, count, values);
      values += count * fields_[i].columns.value_or(1);
    }
  }
  if (checksum != end_.checksum) throw RunError("{}: changed during the run", path_.string());
}

}  // namespace abic
