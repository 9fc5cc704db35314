#include "io/jobs/average_samples.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/sample_arrays.h"
#include "io/jobs/series_catalog.h"

namespace abic::io {
namespace {

using average::Resampling;

constexpr std::size_t MOST_LISTED = 40;

const std::vector<std::string_view> SOURCE_KEYS = {
    "file", "samples", "name",      "dataset",    "tag",      "slice",    "x",
    "part", "fold",    "resampled", "drawn_from", "replicas", "ensemble", "bin"};

// Whether the value is a table of keys, and not of the user's own names for arrays.
bool has_keys(const JobValue& value) {
  if (!value.is_table()) return false;
  const auto is_given = [&](std::string_view key) { return value.find(key).has_value(); };
  // Text shows that a key was meant, though misspelt.
  const auto is_text = [](const auto& entry) { return entry.second.is_text(); };
  return std::ranges::any_of(SOURCE_KEYS, is_given) ||
         std::ranges::any_of(value.entries(), is_text);
}

// A file's name without its endings, as "f_P" of "f_P.json.gz".
std::string stem_of(const std::filesystem::path& path) {
  return (path.extension() == ".gz" ? path.stem() : path).stem();
}

// The names that a name or a wildcard stands for. Throws InputError if there is none.
std::vector<std::string> matching(const JobValue& pattern, const std::vector<std::string>& names,
                                  const std::string& source) {
  const std::string text = pattern.name();
  if (std::ranges::count(names, text) > 0) return {text};
  std::vector<std::string> found;
  for (const std::string& name : names) {
    // The path of a dataset may begin with a slash, or not.
    const std::string written = text.starts_with('/') && !name.starts_with('/') ? "/" + name : name;
    if (fnmatch(text.c_str(), written.c_str(), 0) == 0) found.push_back(written);
  }
  if (!found.empty()) return found;
  throw pattern.error(fmt::format("asks for \"{}\", which is not in {}; that has {}", text, source,
                                  some_of(names, MOST_LISTED)));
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
    if (const auto slice = value.find("slice")) slice_ = Slice(*slice);
    if (const auto part = value.find("part")) {
      const bool is_real = part->choice({"real", "imaginary"}) == 0;
      part_ = is_real ? ComplexPart::real : ComplexPart::imaginary;
    }
    if (const auto kind = value.find("resampled")) {
      const bool is_jackknife = kind->choice({"jackknife", "bootstrap"}) == 0;
      resampling_ = is_jackknife ? Resampling::jackknife : Resampling::bootstrap;
    }
    if (resampling_ != Resampling::bootstrap) refuse("drawn_from", "is only for a bootstrap");
    if (const auto period = value.find("fold"); period && period->number() == 0) {
      throw period->error("must be the period T, or -T for an antiperiodic series");
    }
  }

  std::string place() const { return source_of(samples_); }

  // The source and the log must outlive the result.
  std::vector<PendingSeries> list(ReadingLog& log) const {
    std::vector<Stored> all = samples_.is_text() ? list_file(log) : list_arrays();
    const bool has_wildcard = name_ && name_->find('*') != std::string::npos;
    if (all.size() > 1 && !has_wildcard) {
      refuse("name", "needs a * for each series' own name, since there are several");
    }
    std::vector<PendingSeries> pending;
    for (Stored& stored : all) {
      std::string name = name_ && (all.size() == 1 || has_wildcard) ? *name_ : stored.name;
      if (has_wildcard) name.replace(name.find('*'), 1, stored.name);
      const auto make = [this, name, read = std::move(stored.read), &log] {
        return finished(read(), name, log.notes);
      };
      pending.push_back({name, make});
    }
    return pending;
  }

 private:
  struct Stored {
    std::string name;
    // It is called once at most.
    std::function<StoredSamples()> read;
  };

  void refuse(std::string_view key, std::string_view why) const {
    if (const std::optional<JobValue> value = keys_.find(key)) throw value->error(why);
  }

  average::Series finished(StoredSamples stored, const std::string& name,
                           std::vector<std::string>& notes) const {
    stored.name = name;
    if (x_.size() > 0) stored.x = x_;
    average::Series series = series_of(std::move(stored), part_);
    if (const auto value = keys_.find("ensemble")) series.ensemble = value->name();
    if (const auto value = keys_.find("bin"))
      series.bin = value->integer(1, limits::MATRIX_ENTRIES);
    if (const auto value = keys_.find("drawn_from")) {
      series.drawn_from = value->integer(2, limits::SAMPLES);
    }
    average::restore_samples(series, resampling_);
    if (const auto period = keys_.find("fold")) average::fold(series, period->number(), notes);
    return series;
  }

  std::vector<Stored> list_file(ReadingLog& log) const {
    const std::filesystem::path path = log.files.emplace_back(samples_.path());
    if (Hdf5File::is_hdf5(path)) {
      refuse("tag", "is not for an HDF5 file, which takes \"dataset\"");
      return sliced(hdf5_arrays(path, [&](const ListNames& all) { return chosen_datasets(all); }));
    }
    refuse("dataset", "is for HDF5 files; the series of others are chosen by \"tag\"");
    std::string text = read_text_file(path, limits::DATA_FILE_BYTES);
    if (is_npy(text)) {
      refuse("tag", "is not for a .npy file, which holds one array");
      return sliced({npy_array(std::move(text), stem_of(path), path)});
    }
    if (text.starts_with("PK\3\4")) {
      throw InputError::at(path,
                           "is a zip archive, as .npz and .xlsx are; unpack it, or save it "
                           "as .npy, HDF5 or CSV");
    }
    require_utf8(text, path);
    if (is_pyerrors_json(text)) {
      refuse("resampled", "is not for pyerrors' files, which hold samples");
      return sliced(with_chosen_tags(pyerrors_arrays(text, stem_of(path), path)));
    }
    if (is_gvar_dataset(text)) {
      return held(with_chosen_tags(parse_gvar_dataset(text, path, log.notes)));
    }
    refuse("tag", "is not for a table of samples");
    std::vector<StoredSamples> one;
    one.push_back(parse_sample_table(text, path, x_, log.notes));
    one.front().name = stem_of(path);
    return held(std::move(one));
  }

  std::vector<Stored> list_arrays() const {
    refuse("dataset", "is for HDF5 files");
    if (is_table_of_samples(samples_)) return held({samples_in_columns(samples_)});
    return sliced(with_chosen_tags(job_arrays(samples_)));
  }

  std::vector<Stored> held(std::vector<StoredSamples> tables) const {
    refuse("slice", "is for arrays, and not for tables");
    std::vector<Stored> all;
    for (StoredSamples& table : tables) {
      const auto kept = std::make_shared<StoredSamples>(std::move(table));
      all.push_back({kept->name, [kept] { return std::move(*kept); }});
    }
    return all;
  }

  std::vector<Stored> sliced(const std::vector<SampleArray>& arrays) const {
    std::vector<Stored> all;
    for (const SampleArray& array : arrays) {
      const auto shared = std::make_shared<const SampleArray>(array);
      for (const auto& named : slice_.expanded(array)) {
        const auto read = [this, shared, slice = named.second] {
          // One row may be the mean, as pyerrors exports it.
          if (resampling_ == Resampling::jackknife && slice.samples_left_out(*shared) > 1) {
            refuse("slice", "leaves out replicas of a jackknife, each of which holds all samples");
          }
          return slice.samples_in(*shared, part_.has_value());
        };
        all.push_back({array.name + named.first, read});
      }
    }
    return all;
  }

  // A large file is listed only if a name may be a wildcard.
  std::vector<std::string> chosen_datasets(const ListNames& list_all) const {
    if (!keys_.find("dataset")) return list_all();
    std::vector<std::string> names;
    for (const JobValue& item : keys_.items("dataset")) {
      const bool is_plain = item.name().find_first_of("*?") == std::string::npos;
      for (std::string& name :
           is_plain ? std::vector{item.name()} : matching(item, list_all(), place())) {
        names.push_back(std::move(name));
      }
    }
    return names;
  }

  template <class Named>
  std::vector<Named> with_chosen_tags(std::vector<Named> all) const {
    if (!keys_.find("tag")) return all;
    std::vector<std::string> tags;
    tags.reserve(all.size());
    for (const Named& named : all) tags.push_back(named.name);
    std::set<std::string> chosen;
    for (const JobValue& item : keys_.items("tag")) {
      for (const std::string& tag : matching(item, tags, place())) chosen.insert(tag);
    }
    std::erase_if(all, [&](const Named& named) { return !chosen.contains(named.name); });
    return all;
  }

  JobValue samples_;
  JobValue keys_;
  std::optional<std::string> name_;
  Vector x_;
  Slice slice_;
  std::optional<ComplexPart> part_;
  Resampling resampling_ = Resampling::none;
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

// The series of the first replica, each followed by those of its name in the others. A lone series
// may go by another name in each.
std::vector<PendingSeries> joined(const Replicas& replicas, ReadingLog& log) {
  std::vector<PendingSeries> firsts = replicas.front().list(log);
  if (replicas.size() == 1) return firsts;
  const auto others = std::make_shared<std::vector<std::vector<PendingSeries>>>();
  for (const Source& source : std::span(replicas).subspan(1)) others->push_back(source.list(log));
  for (PendingSeries& pending : firsts) {
    pending.make = [first = pending, is_lone = firsts.size() == 1, others, &replicas] {
      average::Series series = first.make();
      for (std::size_t i = 0; i < others->size(); ++i) {
        const std::vector<PendingSeries>& all = (*others)[i];
        const auto found = is_lone && all.size() == 1
                               ? all.begin()
                               : std::ranges::find(all, first.name, &PendingSeries::name);
        if (found == all.end()) {
          throw InputError::at(replicas[i + 1].place(),
                               "lacks the series \"{}\", which the first replica has", first.name);
        }
        average::add_replica(series, found->make());
      }
      return series;
    };
  }
  return firsts;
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

std::vector<average::Series> read_series(const JobValue& job, const std::set<std::string>& wanted,
                                         const average::Constants& constants, ReadingLog& log) {
  const std::vector<Replicas> sources = sources_in(job.at("data"));
  std::vector<PendingSeries> stored;
  for (const Replicas& replicas : sources) {
    for (PendingSeries& pending : joined(replicas, log)) stored.push_back(std::move(pending));
  }
  SeriesCatalog catalog(job.at("data"), std::move(stored));
  if (const std::optional<JobValue> table = job.find("series")) {
    const JobValue::Table formulas = table->entries();
    // Each may build on the one before it, which takes room on the stack.
    if (std::ssize(formulas) > limits::DATA_POINTS) {
      throw table->error(
          fmt::format("has more than the limit of {} formulas", limits::DATA_POINTS));
    }
    for (const auto& [name, formula] : formulas) catalog.define(name, formula, constants);
  }
  return std::move(catalog).take(wanted);
}

}  // namespace abic::io
