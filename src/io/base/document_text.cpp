// A Document as JSON and as CSV.

#include <nlohmann/json.hpp>

#include "abic/io/base/document_forms.h"
#include "abic/io/base/table.h"

namespace abic::io {
namespace {

using Json = nlohmann::ordered_json;

// Calls visit(key, value) for each member that the JSON of this record has.
template <class Visit>
void for_each_json_member(const View& record, const Visit& visit) {
  for (const auto& [key, node] : record.node().members) {
    const View member = record.member(node);
    if (node.shown != Shown::in_file && !member.is_absent()) visit(key, member);
  }
}

Json json_of(const View& value) {
  if (value.is_list()) {
    Json::array_t list;
    list.reserve(value.size());
    for (Index i = 0; i < value.size(); ++i) list.push_back(json_of(value[i]));
    return list;
  }
  switch (value.type()) {
    case Node::Type::number:
      return value.number();
    case Node::Type::integer:
      return value.integer();
    case Node::Type::boolean:
      return value.integer() != 0;
    case Node::Type::text:
      return value.text();
    case Node::Type::record:
      break;
  }
  Json record = Json::object();
  // The keys are known to differ, so they go straight into the object's list, with no search.
  Json::object_t::Container& members = record.get_ref<Json::object_t&>();
  members.reserve(value.node().members.size());
  for_each_json_member(value, [&](const std::string& key, const View& member) {
    members.emplace_back(key, json_of(member));
  });
  return record;
}

std::string dumped(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void write_json(const View& value, const std::function<void(std::string_view)>& write) {
  if (value.is_list()) {
    write("[");
    for (Index i = 0; i < value.size(); ++i) {
      if (i > 0) write(",");
      write(dumped(json_of(value[i])));
    }
    return write("]");
  }
  if (value.type() != Node::Type::record) return write(dumped(json_of(value)));
  write("{");
  std::string separator;
  for_each_json_member(value, [&](const std::string& key, const View& member) {
    write(std::exchange(separator, ",") + dumped(key) + ":");
    write_json(member, write);
  });
  write("}");
}

std::string json_text(const View& value) {
  std::string text;
  write_json(value, [&](std::string_view piece) { text += piece; });
  return text;
}

bool json_equals(std::string_view json, const View& value) {
  // Unlike the ordered kind, this one compares objects by their keys.
  using Unordered = nlohmann::json;
  return Unordered::parse(json, nullptr, false) == Unordered::parse(json_text(value));
}

std::string csv_text(const View& records) {
  TableWriter table;
  for (const auto& [key, node] : records.node().members) table.add_text(key);
  table.end_row();
  for (Index i = 0; i < records.size(); ++i) {
    const View record = records[i];
    for (const auto& [key, node] : records.node().members) {
      const View cell = record.member(node);
      if (cell.type() == Node::Type::text) {
        table.add_text(cell.text());
      } else {
        table.add_number(cell.number());
      }
    }
    table.end_row();
  }
  return table.text();
}

}  // namespace abic::io
