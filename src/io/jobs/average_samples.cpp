#include "io/jobs/average_samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "abic/core/limits.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/samples.h"

namespace abic::io {
namespace {

const std::vector<std::string_view> SOURCE_KEYS = {"file", "samples", "name", "dataset",
                                                   "tag",  "x",       "part"};

// Whether the value is a table of keys, and not of the user's own names for arrays.
bool has_keys(const JobValue& value) {
  if (!value.is_table()) return false;
  const auto is_given = [&](std::string_view key) { return value.find(key).has_value(); };
  // Text shows that a key was meant, though misspelt.
  const auto is_text = [](const auto& entry) { return entry.second.is_text(); };
  return std::ranges::any_of(SOURCE_KEYS, is_given) ||
         std::ranges::any_of(value.entries(), is_text);
}

// One file, array or table of arrays, with the keys beside it.
class Source {
 public:
  explicit Source(const JobValue& value, std::optional<std::string> name = {})
      : samples_(value), name_(std::move(name)) {
    if (!has_keys(value)) return;
    value.allow_keys(SOURCE_KEYS);
    keys_ = value;
    if (value.find("file")) refuse("samples", "cannot be given beside \"file\"");
    samples_ = value.find("samples") ? value.at("samples") : value.at("file");
    if (const auto given = value.find("name")) name_ = given->name();
    if (const auto x = value.find("x")) x_ = read_axis(*x, limits::DATA_POINTS);
    if (const auto part = value.find("part")) {
      const bool is_real = part->choice({"real", "imaginary"}) == 0;
      part_ = is_real ? ComplexPart::real : ComplexPart::imaginary;
    }
  }

  std::optional<ComplexPart> part() const { return part_; }

  std::vector<StoredSamples> read(ReadingLog& log) const {
    std::vector<StoredSamples> all = samples_.is_text() ? read_file(log) : read_arrays();
    if (all.size() > 1) refuse("name", "needs \"tag\", since there are several series");
    for (StoredSamples& stored : all) {
      if (name_ && all.size() == 1) stored.name = *name_;
      if (x_.size() > 0) stored.x = x_;
    }
    return all;
  }

 private:
  void refuse(std::string_view key, std::string_view why) const {
    if (const std::optional<JobValue> value = keys_.find(key)) throw value->error(why);
  }

  std::vector<StoredSamples> read_file(ReadingLog& log) const {
    const std::filesystem::path path = log.files.emplace_back(samples_.path());
    std::vector<StoredSamples> one;
    if (Hdf5File::is_hdf5(path)) {
      refuse("tag", "is for gvar files; an HDF5 file takes \"dataset\"");
      std::optional<std::string> dataset;
      if (const auto given = keys_.find("dataset")) dataset = given->name();
      one.push_back(read_hdf5_samples(path, dataset, part_.has_value()));
      return one;
    }
    const std::string text = read_table_text(path);
    if (is_gvar_dataset(text)) {
      refuse("dataset", "is for HDF5 files; a gvar file takes \"tag\"");
      return with_chosen_tag(parse_gvar_dataset(text, path.string(), log.notes));
    }
    for (const char* key : {"dataset", "tag"}) refuse(key, "is not for a table of samples");
    one.push_back(parse_sample_table(text, path, x_, log.notes));
    return one;
  }

  std::vector<StoredSamples> read_arrays() const {
    refuse("dataset", "is for HDF5 files");
    return with_chosen_tag(samples_in_arrays(samples_, "samples"));
  }

  std::vector<StoredSamples> with_chosen_tag(std::vector<StoredSamples> all) const {
    const std::optional<JobValue> tag = keys_.find("tag");
    if (!tag) return all;
    std::vector<std::string> tags;
    tags.reserve(all.size());
    for (const StoredSamples& stored : all) tags.push_back(stored.name);
    std::erase_if(all, [&](const StoredSamples& stored) { return stored.name != tag->text(); });
    if (!all.empty()) return all;
    throw tag->error(
        fmt::format("is not in {}, whose tags are {}", source_of(samples_), fmt::join(tags, ", ")));
  }

  JobValue samples_;
  JobValue keys_;
  std::optional<std::string> name_;
  Vector x_;
  std::optional<ComplexPart> part_;
};

// `data` is one source, a list of them, or a table of them by name.
std::vector<Source> sources_in(const JobValue& data) {
  std::vector<Source> sources;
  if (data.is_list() && !data.is_array()) {
    const JobValue::List items = data.items();
    // A list of lists is one array.
    if (items.empty() || items.front().is_text() || items.front().is_table()) {
      for (const JobValue& item : items) sources.emplace_back(item);
      return sources;
    }
  }
  if (data.is_table() && !has_keys(data)) {
    const JobValue::Table entries = data.entries();
    if (std::ranges::any_of(entries, [](const auto& entry) { return entry.second.is_table(); })) {
      for (const auto& [name, source] : entries) sources.emplace_back(source, name);
      return sources;
    }
  }
  sources.emplace_back(data);
  return sources;
}

}  // namespace

std::vector<average::Series> read_series(const JobValue& data, const std::set<std::string>& wanted,
                                         ReadingLog& log) {
  std::vector<average::Series> kept;
  std::set<std::string> names;
  for (const Source& source : sources_in(data)) {
    for (StoredSamples& stored : source.read(log)) {
      if (!names.insert(stored.name).second) {
        throw data.error(
            fmt::format("has a second series called \"{}\"; give each a \"name\"", stored.name));
      }
      if (!wanted.empty() && !wanted.contains(stored.name)) continue;
      kept.push_back(series_of(std::move(stored), source.part()));
    }
  }
  if (names.empty()) throw data.error("must name a file, or hold samples");
  for (const std::string& name : wanted) {
    if (names.contains(name)) continue;
    throw data.error(fmt::format("has no series \"{}\", which a model asks for; it has {}", name,
                                 fmt::join(names, ", ")));
  }
  if (wanted.empty() && names.size() > 1) {
    throw data.error(fmt::format("has the series {}, so each model must name its own in \"data\"",
                                 fmt::join(names, ", ")));
  }
  return kept;
}

}  // namespace abic::io
