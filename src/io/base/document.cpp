#include "abic/io/base/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace abic::io {
namespace {

Shape leading(const Shape& shape, std::size_t axes) {
  return {shape.begin(), shape.begin() + static_cast<Index>(axes)};
}

// Grows the shapes in `room` until `item` fits.
void widen(Node& room, const Node& item) {
  if (room.type != item.type || room.shape.size() != item.shape.size() ||
      room.members.size() != item.members.size()) {
    throw std::logic_error("the entries of a column are not alike");
  }
  for (std::size_t axis = 0; axis < room.shape.size(); ++axis) {
    room.shape[axis] = std::max(room.shape[axis], item.shape[axis]);
  }
  for (std::size_t i = 0; i < room.members.size(); ++i) {
    widen(room.members[i].second, item.members[i].second);
  }
}

// Padding for `count` nodes like `room`, of whose axes the first `enclosing` are not its own.
Node blank_stack(const Node& room, Index count, std::size_t enclosing) {
  Shape shape = room.shape;
  shape.insert(shape.begin(), count);
  Node stack(room.type, shape);
  stack.is_optional = room.is_optional;
  if (room.shape.size() > enclosing) stack.lengths.resize(size_of(leading(shape, enclosing + 1)));
  for (const auto& [key, member] : room.members) {
    stack.members.emplace_back(key, blank_stack(member, count, room.shape.size()));
  }
  return stack;
}

// Calls copy(to, from) for each entry of an array of `shape`, which goes to `row` of a stack.
template <class Copy>
void for_each_entry(const Shape& shape, const Shape& stack_shape, Index row, const Copy& copy) {
  const Index size = size_of(shape);
  for (Index from = 0; from < size; ++from) {
    Index to = 0, stride = 1, rest = from;
    for (std::size_t axis = shape.size(); axis > 0; --axis) {
      to += stride * (rest % shape[axis - 1]);
      rest /= shape[axis - 1];
      stride *= stack_shape[axis];
    }
    copy(to + stride * row, from);
  }
}

void put_in_stack(Node& stack, Index row, const Node& item, std::size_t enclosing) {
  if (item.shape.size() > enclosing) {
    for_each_entry(leading(item.shape, enclosing), stack.shape, row, [&](Index to, Index from) {
      stack.lengths[to] = item.lengths.empty() ? item.shape[enclosing] : item.lengths[from];
    });
  }
  if (item.type == Node::Type::record) {
    for (std::size_t i = 0; i < item.members.size(); ++i) {
      put_in_stack(stack.members[i].second, row, item.members[i].second, item.shape.size());
    }
    return;
  }
  for_each_entry(item.shape, stack.shape, row, [&](Index to, Index from) {
    if (item.type == Node::Type::number) {
      stack.numbers[to] = item.compute_number ? item.compute_number(from) : item.numbers[from];
    } else if (item.type == Node::Type::text) {
      stack.texts[to] = item.text_at(from);
    } else {
      stack.integers[to] = item.integers[from];
    }
  });
}

void drop_needless_lengths(Node& node, std::size_t enclosing) {
  const auto is_full = [&](std::int64_t length) { return length == node.shape[enclosing]; };
  if (std::ranges::all_of(node.lengths, is_full)) node.lengths = std::vector<std::int64_t>();
  for (auto& [key, member] : node.members) drop_needless_lengths(member, node.shape.size());
}

}  // namespace

Node::Node(Type of_type, Shape of_shape) : type(of_type), shape(std::move(of_shape)) {
  if (type == Type::number) numbers.resize(size_of(shape), std::nan(""));
  if (type == Type::integer || type == Type::boolean) integers.resize(size_of(shape));
  if (type == Type::text) texts.resize(size_of(shape));
}

const Node* Node::find(std::string_view key) const {
  for (const auto& [name, member] : members) {
    if (name == key) return &member;
  }
  return nullptr;
}

std::string Node::text_at(Index position) const {
  return compute_text ? compute_text(position) : texts.at(position);
}

std::vector<double> Node::computed_numbers() const {
  std::vector<double> all(size_of(shape));
  for (Index i = 0; i < std::ssize(all); ++i) all[i] = compute_number(i);
  return all;
}

Node matrix_node(const MatrixView& matrix) {
  Node node(Node::Type::number, {matrix.rows(), matrix.cols()});
  Eigen::Map<Matrix>(node.numbers.data(), matrix.rows(), matrix.cols()) = matrix;
  return node;
}

Node stacked(Node first, Index count, const std::function<Node(Index)>& get) {
  for (Index row = 1; row < count; ++row) widen(first, get(row));
  Node stack = blank_stack(first, count, 0);
  for (Index row = 0; row < count; ++row) put_in_stack(stack, row, get(row), 0);
  drop_needless_lengths(stack, 1);
  return stack;
}

Document&& Document::merge(Document other) {
  for (auto& member : other.node_.members) node_.members.push_back(std::move(member));
  return std::move(*this);
}

Index View::size() const {
  const bool is_padded = depth_ == enclosing_ && !node_->lengths.empty();
  return is_padded ? node_->lengths[offset_] : node_->shape.at(depth_);
}

View View::operator[](Index position) const {
  if (position < 0 || position >= size()) {
    throw std::out_of_range(fmt::format("a list of the results has no item {}", position));
  }
  View item = *this;
  item.offset_ = offset_ * node_->shape[depth_] + position;
  ++item.depth_;
  return item;
}

std::vector<View> View::items() const {
  std::vector<View> all;
  for (Index i = 0; i < size(); ++i) all.push_back((*this)[i]);
  return all;
}

Vector View::numbers() const {
  Vector all(size());
  for (Index i = 0; i < all.size(); ++i) all[i] = (*this)[i].number();
  return all;
}

std::vector<std::string> View::texts() const {
  std::vector<std::string> all;
  for (Index i = 0; i < size(); ++i) all.push_back((*this)[i].text());
  return all;
}

View View::member(const Node& node) const {
  View inner = *this;
  inner.node_ = &node;
  inner.enclosing_ = depth_;
  return inner;
}

bool View::is_absent() const {
  if (!node_->is_optional) return false;
  if (is_list()) return empty();
  if (type() == Node::Type::record) {
    return std::ranges::all_of(node_->members,
                               [&](const auto& entry) { return member(entry.second).is_absent(); });
  }
  return type() == Node::Type::text ? text().empty() : std::isnan(number());
}

bool View::has(std::string_view key) const {
  const Node* found = node_->find(key);
  return found != nullptr && !member(*found).is_absent();
}

View View::operator[](std::string_view key) const {
  const Node* found = is_list() ? nullptr : node_->find(key);
  if (found == nullptr) throw std::out_of_range(fmt::format("the results lack \"{}\"", key));
  return member(*found);
}

std::vector<std::string> View::keys() const {
  std::vector<std::string> present;
  for (const auto& [key, node] : node_->members) {
    if (!member(node).is_absent()) present.push_back(key);
  }
  return present;
}

double View::number() const {
  if (node_->compute_number) return node_->compute_number(offset_);
  return type() == Node::Type::number ? node_->numbers.at(offset_) : static_cast<double>(integer());
}

std::int64_t View::integer() const {
  if (type() == Node::Type::number) return std::llround(number());
  return node_->integers.at(offset_);
}

}  // namespace abic::io
