#include "io/jobs/average_samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <utility>

#include "abic/core/limits.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/samples.h"

namespace abic::io {
namespace {

const std::vector<std::string_view> SOURCE_KEYS = {"file", "samples", "name", "dataset",
                                                   "tag",  "x",       "part", "replicas"};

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
  std::string place() const { return source_of(samples_); }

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

// A source, or its replicas. Each of those takes the keys beside the list, unless it has its own.
using Replicas = std::vector<Source>;

Replicas replicas_in(const JobValue& value, const std::optional<std::string>& name = {}) {
  const std::optional<JobValue> list = has_keys(value) ? value.find("replicas") : std::nullopt;
  if (!list) return {Source(value, name)};
  if (!list->is_list() || list->items().empty()) {
    throw list->error("must be a list of files, of arrays, or of tables of their keys");
  }
  Replicas replicas;
  for (const JobValue& item : list->items()) {
    JobValue keys = value.with("replicas", std::nullopt);
    if (has_keys(item)) {
      item.allow_keys(SOURCE_KEYS);
      if (item.find("replicas")) throw item.error("cannot hold replicas of replicas");
      for (const auto& [key, own] : item.entries()) keys = keys.with(key, own);
    } else if (keys.find("file") || keys.find("samples")) {
      throw item.error(
          "must hold tables, as in { dataset = \"/r0\" }, beside \"file\" or \"samples\"");
    } else {
      keys = keys.with(item.is_text() ? "file" : "samples", item);
    }
    replicas.emplace_back(keys, name);
  }
  return replicas;
}

// Adds another replica of the series in `kept`, which are some of the `count` that the first had.
// A lone series may go by another name in each.
void add_replica(const Source& source, std::size_t count, std::span<average::Series> kept,
                 ReadingLog& log) {
  std::vector<StoredSamples> all = source.read(log);
  for (average::Series& series : kept) {
    const auto found = count == 1 && all.size() == 1
                           ? all.begin()
                           : std::ranges::find(all, series.name, &StoredSamples::name);
    if (found == all.end()) {
      throw InputError::at(source.place(), "lacks the series \"{}\", which the first replica has",
                           series.name);
    }
    average::add_replica(series, series_of(std::exchange(*found, {}), source.part()));
  }
}

// `data` is one source, a list of them, or a table of them by name.
std::vector<Replicas> sources_in(const JobValue& data) {
  std::vector<Replicas> sources;
  if (data.is_list() && !data.is_array()) {
    const JobValue::List items = data.items();
    // A list of lists is one array.
    if (items.empty() || items.front().is_text() || items.front().is_table()) {
      for (const JobValue& item : items) sources.push_back(replicas_in(item));
      return sources;
    }
  }
  if (data.is_table() && !has_keys(data)) {
    const JobValue::Table entries = data.entries();
    if (std::ranges::any_of(entries, [](const auto& entry) { return entry.second.is_table(); })) {
      for (const auto& [name, source] : entries) sources.push_back(replicas_in(source, name));
      return sources;
    }
  }
  return {replicas_in(data)};
}

}  // namespace

std::vector<average::Series> read_series(const JobValue& data, const std::set<std::string>& wanted,
                                         ReadingLog& log) {
  std::vector<average::Series> kept;
  std::set<std::string> names;
  for (const Replicas& replicas : sources_in(data)) {
    const Source& source = replicas.front();
    const std::size_t kept_before = kept.size();
    std::vector<StoredSamples> all = source.read(log);
    for (StoredSamples& stored : all) {
      if (!names.insert(stored.name).second) {
        throw data.error(
            fmt::format("has a second series called \"{}\"; give each a \"name\"", stored.name));
      }
      if (!wanted.empty() && !wanted.contains(stored.name)) continue;
      kept.push_back(series_of(std::move(stored), source.part()));
    }
    for (const Source& other : std::span(replicas).subspan(1)) {
      add_replica(other, all.size(), std::span(kept).subspan(kept_before), log);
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
