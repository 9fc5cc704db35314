// Reads TOML jobs. Every error names the file, the line and the key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "abic/core/error.h"

namespace abic::io {

struct TomlDocument;

// A table, a list or a single value. It keeps its document alive.
class JobValue {
 public:
  static JobValue read(const std::filesystem::path& path);

  // The whole file.
  const std::string& source_text() const;
  // As in "job.toml:12".
  std::string place() const;
  // To throw: the place, the key and then `cause`, which reads on as in "must be positive".
  InputError error(std::string_view cause) const;

  bool is_table() const;
  bool is_list() const;
  bool is_text() const;

  // A table refuses any key but these. Keys are found in any letter case.
  void allow_keys(const std::vector<std::string_view>& keys) const;
  std::optional<JobValue> find(std::string_view key) const;
  JobValue at(std::string_view key) const;
  // For a table whose keys are the user's own names: as written, and in the file's order.
  std::vector<std::pair<std::string, JobValue>> entries() const;

  // A list's items. Anything else counts as a list of one.
  std::vector<JobValue> items() const;
  // The items of a table's key; none if it is absent.
  std::vector<JobValue> items(std::string_view key) const;

  std::string text() const;
  // Text that is not empty.
  std::string name() const;
  // The position in `choices` of this text, in any letter case.
  std::size_t choice(const std::vector<std::string_view>& choices) const;
  // Relative to the file.
  std::filesystem::path path() const;
  bool boolean() const;
  // These are finite.
  double number() const;
  double positive_number() const;
  double non_negative_number() const;
  // It may be written as 1e6.
  std::int64_t integer(std::int64_t least, std::int64_t most) const;

 private:
  JobValue(std::shared_ptr<const TomlDocument> document, const void* node, std::string key);

  std::shared_ptr<const TomlDocument> document_;
  // A toml::node, which is too slow to compile in every reader.
  const void* node_;
  std::string key_;
};

}  // namespace abic::io
