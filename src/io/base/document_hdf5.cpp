// A Document in an HDF5 group. docs/reference.md lists the attributes.

#include <algorithm>

#include "abic/core/error.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/base/hdf5.h"

namespace abic::io {
namespace {

// abic's own results nest four deep. Links that form a cycle would nest for ever.
constexpr int DEEPEST = 16;

Hdf5Dataset write_array(const Hdf5Group& group, const std::string& link, const Node& node) {
  if (node.compute_number) return group.write(link, node.shape, node.computed_numbers().data());
  if (node.type == Node::Type::number) return group.write(link, node.shape, node.numbers.data());
  if (node.type != Node::Type::text) return group.write(link, node.shape, node.integers.data());
  return group.write(link, node.shape, [&](Index position) { return node.text_at(position); });
}

// Returns the group or dataset, for further attributes.
Hdf5Object write_node(const Hdf5Group& group, const std::string& key, const Node& node,
                      std::size_t enclosing) {
  const auto marked = [&](const Hdf5Object& object) {
    if (!node.lengths.empty()) object.set_attribute("lengths", node.lengths);
    if (node.type == Node::Type::boolean) object.set_attribute("boolean", 1);
    if (node.is_optional) object.set_attribute("optional", 1);
    if (node.shown == Shown::in_file) object.set_attribute("in_json", 0);
    return object;
  };
  if (node.type != Node::Type::record) return marked(write_array(group, link_name(key), node));

  const Hdf5Group inner = group.create_group(link_name(key));
  if (node.shape.size() > enclosing) inner.set_attribute("records", node.shape.back());
  for (const auto& [name, member] : node.members) {
    if (member.shown != Shown::in_json) write_node(inner, name, member, node.shape.size());
  }
  return marked(inner);
}

Hdf5Object member_of(const Hdf5Group& group, const std::string& link) {
  if (group.has_group(link)) return group.group(link);
  return group.dataset(link);
}

bool fits_within(const Node& node, const Shape& enclosing) {
  const Shape& shape = node.shape;
  if (shape.size() < enclosing.size()) return false;
  if (!std::equal(enclosing.begin(), enclosing.end(), shape.begin())) return false;
  if (node.lengths.empty()) return true;
  if (shape.size() == enclosing.size() || std::ssize(node.lengths) != size_of(enclosing)) {
    return false;
  }
  const auto [shortest, longest] = std::ranges::minmax(node.lengths);
  return shortest >= 0 && longest <= shape[enclosing.size()];
}

Node read_node(const Hdf5Group& group, const std::string& link, const Shape& enclosing, int depth) {
  const Hdf5Object object = member_of(group, link);
  if (depth > DEEPEST) throw InputError::at(object.place(), "is damaged: it is nested too deep");
  Node node(Node::Type::record, enclosing);
  if (group.has_group(link)) {
    const Hdf5Group inner = group.group(link);
    if (const auto records = inner.integer_attribute("records")) node.shape.push_back(*records);
    for (const std::string& member : inner.members_as_written()) {
      node.members.emplace_back(text_of_link(member),
                                read_node(inner, member, node.shape, depth + 1));
    }
  } else {
    node = read_array(group.dataset(link));
    if (node.type == Node::Type::integer && object.integer_attribute("boolean") == 1) {
      node.type = Node::Type::boolean;
    }
  }
  node.lengths = object.list_attribute("lengths");
  node.is_optional = object.integer_attribute("optional") == 1;
  if (object.integer_attribute("in_json") == 0) node.shown = Shown::in_file;
  if (!fits_within(node, enclosing)) {
    throw InputError::at(object.place(), "is damaged: its shape does not fit its list of records");
  }
  return node;
}

}  // namespace

void write_document(const Hdf5Group& group, const Document& document) {
  for (const auto& [key, member] : document.node().members) {
    if (member.shown == Shown::in_json) continue;
    const Hdf5Object object = write_node(group, key, member, 0);
    if (member.shown == Shown::everywhere) object.set_attribute("in_json", 1);
  }
}

Document read_document(const Hdf5Group& group) {
  Node record;
  for (const std::string& link : group.members_as_written()) {
    if (!member_of(group, link).integer_attribute("in_json")) continue;
    record.members.emplace_back(text_of_link(link), read_node(group, link, {}, 0));
  }
  return Document(std::move(record));
}

Node read_array(const Hdf5Dataset& dataset) {
  Node node;
  node.shape = dataset.shape();
  if (dataset.holds_text()) {
    node.type = Node::Type::text;
    node.texts = dataset.read_strings();
  } else if (dataset.holds_integers()) {
    node.type = Node::Type::integer;
    node.integers = dataset.read_integers();
  } else {
    node.type = Node::Type::number;
    const Vector values = dataset.read_vector();
    node.numbers.assign(values.begin(), values.end());
  }
  return node;
}

}  // namespace abic::io
