// Reads back a problem file's group /import, which results/import_document.cpp lays out.

#include "abic/core/error.h"
#include "abic/covariance/provenance.h"
#include "abic/io/store/adjusted_file.h"
#include "io/store/problem_source.h"

namespace abic::io {
namespace {

// A list of records, stored by columns. A column that the file lacks keeps its default.
template <class Record>
class RecordReader {
 public:
  RecordReader(const Hdf5Group& file, std::string path) : file_(file), path_(std::move(path)) {}

  template <class Value>
  RecordReader& read(const std::string& key, Value Record::*member) {
    const std::string path = fmt::format("{}/{}", path_, key);
    if (!file_.has(path)) return *this;
    const Hdf5Dataset dataset = file_.dataset(path);
    const auto values = values_of<Value>(dataset);
    if (records_.empty()) records_.resize(values.size());
    if (std::ssize(values) != std::ssize(records_)) {
      throw InputError::at(dataset.place(), "has {} entries, but the lists beside it have {}",
                           values.size(), records_.size());
    }
    for (Index i = 0; i < std::ssize(values); ++i) records_[i].*member = values[i];
    return *this;
  }

  std::vector<Record> take() { return std::move(records_); }

 private:
  template <class Value>
  static auto values_of(const Hdf5Dataset& dataset) {
    if constexpr (std::is_same_v<Value, std::string>) {
      return read_utf8(dataset);
    } else if constexpr (std::is_integral_v<Value>) {
      return dataset.read_integers();
    } else {
      return dataset.read_vector();
    }
  }

  const Hdf5Group& file_;
  std::string path_;
  std::vector<Record> records_;
};

}  // namespace

std::shared_ptr<const covariance::Provenance> read_provenance(const Hdf5Group& file) {
  if (!file.has_group("import")) return nullptr;
  using covariance::InputFile;
  using covariance::MissingReaction;
  auto provenance = std::make_shared<covariance::Provenance>();
  provenance->files = RecordReader<InputFile>(file, "import/inputs")
                          .read("path", &InputFile::path)
                          .read("sha256", &InputFile::sha256)
                          .take();
  provenance->missing = RecordReader<MissingReaction>(file, "import/without_covariance")
                            .read("name", &MissingReaction::name)
                            .read("zaid", &MissingReaction::zaid)
                            .read("isomer", &MissingReaction::isomer)
                            .read("mt", &MissingReaction::mt)
                            .read("sensitivity", &MissingReaction::sensitivity)
                            .read("system", &MissingReaction::system)
                            .read("assumed_sd", &MissingReaction::assumed_sd)
                            .take();
  provenance->library = read_library_record(file);
  return provenance;
}

}  // namespace abic::io
