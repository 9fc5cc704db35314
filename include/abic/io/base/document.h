#pragma once

// A result as a tree of typed columns. One Document drives the JSON, the HDF5 file, CSV tables,
// NumPy arrays and the printed summary.
//
//   Document().add("seed", seed).add("rows", Columns(rows).add("name", &Row::name));
//
// It is held as HDF5 holds it: a list of records is one array for each key, whose first axis is the
// list. A column's type is that of its C++ source, so it does not depend on the values.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "abic/io/base/shape.h"

namespace abic::io {

// Which of a result's two forms has a member.
enum class Shown { everywhere, in_json, in_file };

// An array, a record, or a list of records.
struct Node {
  enum class Type { number, integer, boolean, text, record };

  Node() = default;
  // Filled with padding: NaN, zero or empty text.
  Node(Type of_type, Shape of_shape);

  // The member of a record, or null.
  const Node* find(std::string_view key) const;
  // The text at this position, in row-major order.
  std::string text_at(Index position) const;
  // All the numbers of a column that has `compute_number`.
  std::vector<double> computed_numbers() const;

  Type type = Type::record;
  // The axes of the lists of records that enclose it, and then its own.
  Shape shape;
  // Where its own first axis is padded: the true length, for each record that encloses it.
  std::vector<std::int64_t> lengths;
  Shown shown = Shown::everywhere;
  // Whether a record in JSON lacks this key where it is empty: a text or list with nothing in it,
  // NaN, or a record that lacks all its keys.
  bool is_optional = false;

  // One of these holds the contents. Booleans are among the integers.
  std::vector<double> numbers;
  std::vector<std::int64_t> integers;
  std::vector<std::string> texts;
  // In place of `numbers` and `texts`: see Columns::add_computed_text.
  std::function<double(Index)> compute_number;
  std::function<std::string(Index)> compute_text;
  std::vector<std::pair<std::string, Node>> members;
};

// A single value, or a list, Vector or Matrix of them, as a Node. So are a Document and Columns.
template <class Value>
Node node_of(Value&& value);

// The values get(0) to get(count - 1), along a new first axis. Shorter ones are padded.
template <class Get>
Node column_of(Index count, const Get& get);

// A record under construction.
class Document {
 public:
  Document() = default;
  explicit Document(Node record) : node_(std::move(record)) {}

  template <class Value>
  Document&& add(std::string key, Value&& value, Shown shown = Shown::everywhere) {
    Node member = node_of(std::forward<Value>(value));
    member.shown = shown;
    node_.members.emplace_back(std::move(key), std::move(member));
    return std::move(*this);
  }
  // Adds all of the other's members.
  Document&& merge(Document other);

  const Node& node() const& { return node_; }
  Node node() && { return std::move(node_); }

 private:
  Node node_;
};

// The positions from 0 to count - 1, as rows for Columns.
struct Positions {
  Index count = 0;

  Index size() const { return count; }
  Index operator[](Index position) const { return position; }
};

inline Positions positions(Index count) {
  return {count};
}

// A list of records under construction: one for each of `rows`, which must outlive it.
template <class Rows>
class Columns {
 public:
  explicit Columns(const Rows& rows) : rows_(rows), node_(Node::Type::record, {std::ssize(rows)}) {}

  // `get` is a function of a row, or a pointer to a member of one. It may give anything that
  // node_of() takes, so a Columns of its own makes a list within each record.
  template <class Get>
  Columns&& add(std::string key, const Get& get);

  // For values that are a column already: a list, Vector or Matrix with an entry for each row.
  template <class Column>
  Columns&& add_column(std::string key, const Column& column) {
    node_.members.emplace_back(std::move(key), node_of(column));
    return std::move(*this);
  }

  // Text that is made whenever it is read, where a million rows' would take too much memory.
  // `compute` is a function of the row's position, and must own what it needs.
  Columns&& add_computed_text(std::string key, std::function<std::string(Index)> compute) {
    Node column = node_of("");
    column.shape = node_.shape;
    column.compute_text = std::move(compute);
    node_.members.emplace_back(std::move(key), std::move(column));
    return std::move(*this);
  }

  // The same for numbers.
  Columns&& add_computed_number(std::string key, std::function<double(Index)> compute) {
    Node column;
    column.type = Node::Type::number;
    column.shape = node_.shape;
    column.compute_number = std::move(compute);
    node_.members.emplace_back(std::move(key), std::move(column));
    return std::move(*this);
  }

  // JSON is to leave out the last key wherever it is empty.
  Columns&& optional() {
    node_.members.back().second.is_optional = true;
    return std::move(*this);
  }

  // Gives each record a record under `key`, of the columns of `inner`, which has as many rows.
  template <class InnerRows>
  Columns&& nest(std::string key, Columns<InnerRows>&& inner) {
    node_.members.emplace_back(std::move(key), std::move(inner).node());
    return std::move(*this);
  }

  Node node() && { return std::move(node_); }

 private:
  // Positions are made on the spot, so they are kept by value.
  std::conditional_t<std::is_same_v<Rows, Positions>, Rows, const Rows&> rows_;
  Node node_;
};

// Reads a Node as JSON has it: results["rows"][2]["name"].text(). It must not outlive the Node.
class View {
 public:
  View(const Node& node) : node_(&node) {}
  View(const Document& document) : View(document.node()) {}

  Node::Type type() const { return node_->type; }
  bool is_list() const { return depth_ < node_->shape.size(); }

  // These are for a list.
  Index size() const;
  bool empty() const { return size() == 0; }
  View operator[](Index position) const;
  std::vector<View> items() const;
  Vector numbers() const;
  std::vector<std::string> texts() const;

  // These are for a record. They see the keys of JSON and of the file alike.
  bool has(std::string_view key) const;
  View operator[](std::string_view key) const;
  std::vector<std::string> keys() const;

  // These are for a single value. number() also takes an integer, and integer() a boolean.
  double number() const;
  std::int64_t integer() const;
  std::string text() const { return node_->text_at(offset_); }

  const Node& node() const { return *node_; }
  // Whether it is an optional member that is empty here.
  bool is_absent() const;
  // One of node().members, as this record has it.
  View member(const Node& node) const;

 private:
  const Node* node_;
  // The position, in row-major order, along the node's first `depth_` axes.
  Index offset_ = 0;
  std::size_t depth_ = 0;
  // How many of those axes belong to enclosing lists.
  std::size_t enclosing_ = 0;
};

// The nodes get(0) to get(count - 1), which have the type and the members of `first`, along a new
// first axis. It asks for each twice, to size the result and to fill it, so that it holds only one.
Node stacked(Node first, Index count, const std::function<Node(Index)>& get);

template <class Value>
concept SingleValue = std::is_arithmetic_v<Value> || std::is_convertible_v<Value, std::string_view>;

template <SingleValue Value>
constexpr Node::Type type_of() {
  if (std::is_same_v<Value, bool>) return Node::Type::boolean;
  if (std::is_integral_v<Value>) return Node::Type::integer;
  return std::is_floating_point_v<Value> ? Node::Type::number : Node::Type::text;
}

template <class Get>
Node column_of(Index count, const Get& get) {
  using Value = std::decay_t<decltype(get(Index{0}))>;
  if constexpr (SingleValue<Value>) {
    Node column(type_of<Value>(), {count});
    for (Index i = 0; i < count; ++i) {
      if constexpr (std::is_floating_point_v<Value>) {
        column.numbers[i] = get(i);
      } else if constexpr (std::is_integral_v<Value>) {
        column.integers[i] = static_cast<std::int64_t>(get(i));
      } else {
        column.texts[i] = get(i);
      }
    }
    return column;
  } else {
    const auto get_node = [&](Index i) { return node_of(get(i)); };
    if constexpr (std::is_default_constructible_v<Value>) {
      if (count == 0) return stacked(node_of(Value()), 0, get_node);
    }
    return stacked(count == 0 ? Node() : get_node(0), count, get_node);
  }
}

template <class Rows>
template <class Get>
Columns<Rows>&& Columns<Rows>::add(std::string key, const Get& get) {
  using Row = std::decay_t<decltype(rows_[0])>;
  const auto value_at = [&](Index i) { return std::invoke(get, rows_[i]); };
  Node column = column_of(node_.shape.front(), value_at);
  // With no rows, an empty one shows which columns a list within the records has.
  constexpr bool GIVES_RECORDS = requires {
    value_at(0).node();
  };
  if constexpr (GIVES_RECORDS && std::is_class_v<Row> && std::is_default_constructible_v<Row>) {
    if (node_.shape.front() == 0) column = stacked(node_of(std::invoke(get, Row())), 0, {});
  }
  node_.members.emplace_back(std::move(key), std::move(column));
  return std::move(*this);
}

Node matrix_node(const MatrixView& matrix);

template <class Value>
Node node_of(Value&& value) {
  using Plain = std::decay_t<Value>;
  if constexpr (std::is_same_v<Plain, Node>) {
    return std::forward<Value>(value);
  } else if constexpr (requires { std::forward<Value>(value).node(); }) {
    return std::forward<Value>(value).node();
  } else if constexpr (SingleValue<Plain>) {
    Node single = column_of(1, [&](Index) { return value; });
    single.shape.clear();
    return single;
  } else if constexpr (requires { requires !Plain::IsVectorAtCompileTime; }) {
    return matrix_node(value);
  } else {
    return column_of(std::ssize(value), [&](Index i) { return value[i]; });
  }
}

}  // namespace abic::io
