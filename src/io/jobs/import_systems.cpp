#include "io/jobs/import_systems.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "abic/core/text.h"
#include "abic/io/base/file_list.h"
#include "abic/io/base/job_words.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/nuclear_files.h"

namespace abic::io {
namespace {

// The keys of a target that is made of two files.
const std::vector<std::string_view> RELATION_KEYS = {
    "reference_file", "relation", "reference_response", "state_value", "reference_value"};

SystemFiles system_files_of(const JobValue& item) {
  SystemFiles files;
  if (const auto value = option_of(item, "reference_file")) files.reference_file = value->path();
  if (const auto value = option_of(item, "response")) files.response = value->name();
  if (const auto value = option_of(item, "reference_response")) {
    files.reference_response = value->name();
  }
  if (const auto value = option_of(item, "relation")) files.relation = value->name();
  if (const auto value = option_of(item, "state_value")) files.state_value = value->number();
  if (const auto value = option_of(item, "reference_value"))
    files.reference_value = value->number();
  return files;
}

std::optional<nuclear::Relation> relation_of(const SystemFiles& files, const std::string& place) {
  // In the order of nuclear::Relation.
  const Words names = {"worth", "difference", "ratio"};
  const bool has_reference = files.reference_file || !files.reference_response.empty();
  if (files.relation.empty() && !has_reference && !files.state_value && !files.reference_value) {
    return std::nullopt;
  }
  const auto name = std::ranges::find(names, lower_case(files.relation));
  if (name == names.end() || !has_reference) {
    throw InputError::at(place,
                         "a response that is made of two needs a reference_file or a "
                         "reference_response, and a relation, which is one of {}",
                         fmt::join(names, ", "));
  }
  return static_cast<nuclear::Relation>(name - names.begin());
}

// One of the sensitivity files that a job's item stands for.
struct ListedFile {
  JobValue item;
  std::filesystem::path path;
  std::string name;
};

// A wildcard must fit one file.
nuclear::StateSpec state_in(const std::filesystem::path& given, const std::string& response,
                            std::optional<double> value, const std::string& place, ImportJob& job) {
  std::vector<std::string> unwanted_notes;
  const std::vector<std::filesystem::path> paths = with_place(place, [&] {
    return nuclear_files_named(given, NuclearContent::sensitivities, unwanted_notes);
  });
  if (paths.size() > 1) {
    throw InputError::at(place, "{} must stand for one file, but fits {}", given.string(),
                         some_of({paths.begin(), paths.end()}, 3));
  }
  job.inputs.push_back(paths.front());
  return {[path = paths.front(), response] { return read_sensitivities(path, response); }, response,
          value};
}

// A file is known by its name, with the folder if that tells two apart.
std::vector<ListedFile> listed_files(const std::vector<JobValue>& items,
                                     const std::vector<std::string_view>& keys, ImportJob& job) {
  std::vector<ListedFile> files;
  std::multiset<std::filesystem::path> file_names;
  for (const JobValue& item : items) {
    const JobValue file = file_of(item, keys);
    const std::string whole = file.path().string();
    const std::size_t folder_size = whole.size() - file.name().size();
    for (const auto& path :
         nuclear_files_named(whole, NuclearContent::sensitivities, job.spec.notes)) {
      files.push_back({item, path, path.string().substr(folder_size)});
      file_names.insert(path.filename());
    }
  }
  for (ListedFile& file : files) {
    if (file_names.count(file.path.filename()) == 1) file.name = file.path.filename().string();
    if (first_invalid_byte(file.name)) throw file.item.error("has a file whose name is not UTF-8");
  }
  return files;
}

}  // namespace

JobValue file_of(const JobValue& item, std::vector<std::string_view> keys) {
  if (!item.is_table()) return item;
  keys.insert(keys.begin(), "file");
  item.allow_keys(keys);
  return item.at("file");
}

std::optional<JobValue> option_of(const JobValue& item, std::string_view key) {
  return item.is_table() ? item.find(key) : std::nullopt;
}

void read_target_keys(const JobValue& item, nuclear::TargetSpec& target) {
  if (const auto name = option_of(item, "name")) target.name = name->name();
  if (const auto value = option_of(item, "calculated")) target.calculated = value->number();
  if (const auto sd = option_of(item, "calculated_sd"))
    target.calculated_sd = sd->non_negative_number();
  if (const auto group = option_of(item, "group")) target.group = group->name();
}

bool lists_files(const JobValue& value) {
  if (value.is_table() || value.is_array()) return false;
  if (value.is_list()) return std::ranges::all_of(value.items(), &JobValue::is_text);
  return value.is_text() && (is_folder_or_wildcard(value.path()) ||
                             has_content(value.path(), NuclearContent::sensitivities));
}

nuclear::SystemSpec system_in(const SystemFiles& files, const std::string& place, ImportJob& job) {
  if (!files.file) throw InputError::at(place, "no file is given in a column named sensitivity");
  nuclear::SystemSpec system{state_in(*files.file, files.response, files.state_value, place, job),
                             place, relation_of(files, place)};
  if (!system.relation) return system;
  const std::string& response =
      files.reference_response.empty() ? files.response : files.reference_response;
  system.reference = state_in(files.reference_file.value_or(*files.file), response,
                              files.reference_value, place, job);
  return system;
}

std::vector<BenchmarkRow> rows_of_files(const JobValue& source, ImportJob& job) {
  std::vector<BenchmarkRow> rows;
  for (const ListedFile& file : listed_files(source.items(), {}, job)) {
    BenchmarkRow& row = rows.emplace_back();
    row.benchmark.name = file.name;
    row.benchmark.place = file.item.place();
    row.system.file = file.path;
  }
  return rows;
}

std::vector<nuclear::TargetSpec> read_targets(const std::vector<JobValue>& items, ImportJob& job) {
  std::vector<std::string_view> keys = TARGET_KEYS;
  keys.insert(keys.end(), RELATION_KEYS.begin(), RELATION_KEYS.end());
  std::vector<nuclear::TargetSpec> targets;
  for (const ListedFile& listed : listed_files(items, keys, job)) {
    SystemFiles files = system_files_of(listed.item);
    files.file = listed.path;
    nuclear::TargetSpec& target = targets.emplace_back();
    target.system = system_in(files, listed.item.place(), job);
    target.name = listed.name;
    for (const std::string& word : {files.response, files.relation}) {
      if (!word.empty()) target.name += " " + word;
    }
    read_target_keys(listed.item, target);
  }
  return targets;
}

}  // namespace abic::io
