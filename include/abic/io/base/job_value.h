#pragma once

// A job, as a tree of values from a TOML file, from Python, or from --set. Every error names the
// place and the key.

#include <any>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "abic/core/error.h"
#include "abic/io/base/shape.h"

namespace abic::io {

// Numbers with any number of axes, in row-major order. They may be NaN or infinite.
struct NumberArray {
  Shape shape;
  std::vector<double> values;
  // As many again if the numbers are complex, and otherwise none.
  std::vector<double> imaginary = {};
};

// A table, a list or a single value. Copies share their contents, which never change.
class JobValue {
 public:
  using List = std::vector<JobValue>;
  using Table = std::vector<std::pair<std::string, JobValue>>;
  // A value of the program's own that stands for a file, such as an imported problem.
  struct Object {
    std::any value;
  };
  // A NumberArray serves as a list of lists, and a list of lists as a NumberArray.
  using Content = std::variant<Table, List, std::string, bool, std::int64_t, double,
                               std::shared_ptr<const NumberArray>, Object>;
  // Where values come from: a file, an option, or an entry of a Python dict.
  struct Source {
    std::string name;
    // What paths are relative to. It is empty for the working folder.
    std::filesystem::path folder = {};
    // The TOML file, if there is one.
    std::optional<std::filesystem::path> file = {};
  };

  // A job with no keys.
  JobValue();
  JobValue(Content content, std::shared_ptr<const Source> source, std::int64_t line = 0);
  static JobValue read(const std::filesystem::path& path);

  // This job with another value under `key`, or with none. The key may be dotted, as in TOML. A
  // step into a list is a position from 0, or an item's `name`: "model.scale.nugget".
  JobValue with(const std::string& key, const std::optional<JobValue>& value) const;
  // The same from "key=value". A value that is not valid TOML is text, so it needs no quotes.
  JobValue with_setting(const std::string& setting) const;

  // The job as TOML: its file's own text, unless it was changed or has no file. Large arrays are
  // then given by their shape alone.
  std::string source_text() const;
  const std::optional<std::filesystem::path>& source_file() const;
  // As in "job.toml:12".
  std::string place() const;
  // To throw: the place, the key and then `cause`, which reads on as in "must be positive".
  InputError error(std::string_view cause) const;

  bool is_table() const;
  bool is_list() const;
  // Whether it is a list that is held as a NumberArray, whose items() would be copies.
  bool is_array() const;
  bool is_text() const;

  // A table refuses any key but these. Keys are found in any letter case.
  void allow_keys(const std::vector<std::string_view>& keys) const;
  std::optional<JobValue> find(std::string_view key) const;
  JobValue at(std::string_view key) const;
  // For a table whose keys are the user's own names: as written, and in the user's order.
  Table entries() const;

  // A list's items. Anything else counts as a list of one.
  List items() const;
  // The items of a table's key; none if it is absent.
  List items(std::string_view key) const;

  std::string text() const;
  // Text that is not empty.
  std::string name() const;
  // The position in `choices` of this text, in any letter case.
  std::size_t choice(const std::vector<std::string_view>& choices) const;
  // Relative to the job's file.
  std::filesystem::path path() const;
  bool boolean() const;
  // These three are finite.
  double number() const;
  double positive_number() const;
  double non_negative_number() const;
  // It may be written as 1e6.
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  // Of an array, of nested lists with equal lengths, or of one number, which has no axes.
  std::shared_ptr<const NumberArray> array() const;

  // The object of this type that the value holds, or null.
  template <class Type>
  const Type* object() const {
    const Object* held = std::get_if<Object>(&content());
    return held == nullptr ? nullptr : std::any_cast<Type>(&held->value);
  }

 private:
  struct Node {
    Content content;
    std::shared_ptr<const Source> source;
    // From 1, or 0 where there are no lines.
    std::int64_t line = 0;
    // The file's text, in the root of a job that was read and not changed.
    std::optional<std::string> text = {};
  };

  const Content& content() const { return node_->content; }
  const Table& table() const;
  JobValue under(std::string key) const;
  JobValue with(std::span<const std::string> steps, const std::optional<JobValue>& value) const;
  std::size_t position_of(const std::string& step) const;
  void append_numbers(NumberArray& array, std::size_t axis) const;
  std::string inline_toml() const;

  std::shared_ptr<const Node> node_;
  // The key under which the user wrote it, for messages.
  std::string key_;
};

}  // namespace abic::io
