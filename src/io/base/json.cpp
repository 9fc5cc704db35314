#include "abic/io/base/json.h"

#include <set>

#include "abic/io/base/hdf5.h"

namespace abic::io {
namespace {

// The values at the bottom of nested lists, in row-major order. A null pointer is padding.
struct Array {
  Shape shape;
  std::vector<const Json*> values;

  template <class Test>
  bool any(Test test) const {
    return std::any_of(values.begin(), values.end(),
                       [&](const Json* value) { return value != nullptr && test(*value); });
  }

  template <class Value>
  std::vector<Value> as(const Value& missing) const {
    std::vector<Value> result;
    for (const Json* value : values) {
      result.push_back(value == nullptr || value->is_null() ? missing : value->get<Value>());
    }
    return result;
  }
};

Array without_lists(Array array) {
  while (array.any([](const Json& value) { return value.is_array(); })) {
    std::size_t length = 0;
    for (const Json* list : array.values) length = std::max(length, list ? list->size() : 0);
    std::vector<const Json*> entries;
    for (const Json* list : array.values) {
      for (std::size_t i = 0; i < length; ++i) {
        entries.push_back(list != nullptr && i < list->size() ? &(*list)[i] : nullptr);
      }
    }
    array.shape.push_back(static_cast<Index>(length));
    array.values = std::move(entries);
  }
  return array;
}

void write_members(const Hdf5Group& group, const Array& objects);

void write_array(const Hdf5Group& group, const std::string& name, const Array& array) {
  const bool is_whole = std::all_of(array.values.begin(), array.values.end(), [](const Json* item) {
    return item != nullptr && (item->is_number_integer() || item->is_boolean());
  });
  if (array.any([](const Json& value) { return value.is_object(); })) {
    write_members(group.create_group(name), array);
  } else if (array.any([](const Json& value) { return value.is_string(); })) {
    group.write(name, array.shape, array.as<std::string>("").data());
  } else if (is_whole) {
    std::vector<std::int64_t> numbers;
    for (const Json* value : array.values) {
      numbers.push_back(value->is_boolean() ? value->get<bool>() : value->get<std::int64_t>());
    }
    group.write(name, array.shape, numbers.data());
  } else {
    group.write(name, array.shape, array.as<double>(std::nan("")).data());
  }
}

void write_members(const Hdf5Group& group, const Array& objects) {
  std::set<std::string> written;
  for (const Json* object : objects.values) {
    if (object == nullptr || !object->is_object()) continue;
    for (const auto& member : object->items()) {
      if (!written.insert(member.key()).second) continue;
      Array column{objects.shape, {}};
      for (const Json* other : objects.values) {
        const bool has_key = other != nullptr && other->contains(member.key());
        column.values.push_back(has_key ? &other->at(member.key()) : nullptr);
      }
      write_array(group, link_name(member.key()), without_lists(std::move(column)));
    }
  }
}

}  // namespace

Json json_list(const Vector& values) {
  return std::vector<double>(values.begin(), values.end());
}

Json json_rows(const Matrix& values) {
  Json rows = Json::array();
  for (Index row = 0; row < values.rows(); ++row) rows.push_back(json_list(values.row(row)));
  return rows;
}

void write_json(const Hdf5Group& group, const Json& object) {
  write_members(group, {{}, {&object}});
}

}  // namespace abic::io
