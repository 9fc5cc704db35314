#include "python/values.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <utility>

#include "abic/core/memory.h"
#include "python/call.h"

namespace abic::io {

// For pickles.
template <class Archive>
void serialize(Archive& archive, Node& node) {
  if (const auto compute = std::exchange(node.compute_text, nullptr)) {
    node.texts.resize(size_of(node.shape));
    for (Index i = 0; i < std::ssize(node.texts); ++i) node.texts[i] = compute(i);
  }
  if (node.compute_number) node.numbers = node.computed_numbers();
  node.compute_number = nullptr;
  archive(node.type, node.shape, node.lengths, node.shown, node.is_optional, node.numbers,
          node.integers, node.texts, node.members);
}

}  // namespace abic::io

namespace abic::python {
namespace {

using io::JobValue;
using Type = io::Node::Type;

template <class Content>
JobValue job_value(Content content, const std::string& place) {
  return {std::move(content), std::make_shared<const JobValue::Source>(JobValue::Source{place})};
}

// NumPy converts any type, order and stride straight into our memory.
std::vector<double> doubles_of(const py::object& source, const io::Shape& shape) {
  std::vector<double> values(io::size_of(shape));
  if (values.empty()) return values;
  py::array_t<double>(shape, values.data(), py::none())[py::ellipsis()] = source;
  return values;
}

JobValue array_value(const py::array& array, const std::string& place) {
  const bool is_complex = array.dtype().kind() == 'c';
  io::NumberArray numbers{io::Shape(array.shape(), array.shape() + array.ndim()), {}};
  numbers.values = doubles_of(array.attr("real"), numbers.shape);
  if (is_complex) numbers.imaginary = doubles_of(array.attr("imag"), numbers.shape);
  return job_value(std::make_shared<const io::NumberArray>(std::move(numbers)), place);
}

// Neighbours that are equal, as a model's name is for its many candidates, share one str.
py::object texts_of(const io::Node& node) {
  const Index count = io::size_of(node.shape);
  py::list texts(count);
  std::string last;
  py::str shared;
  for (Index i = 0; i < count; ++i) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (std::string text = node.text_at(i); text != last) shared = text_of(last = std::move(text));
    texts[i] = shared;
  }
  return py::module_::import("numpy").attr("array")(texts, "object").attr("reshape")(node.shape);
}

// Stored numbers are not copied: the array keeps `self` alive.
py::object array_of(const py::object& self) {
  const io::Node& node = *self.cast<const Node&>().node;
  py::object array;
  if (node.type == Type::text) {
    array = texts_of(node);
  } else if (node.compute_number) {
    array = py::array_t<double>(node.shape, node.computed_numbers().data());
  } else if (node.type == Type::number) {
    array = py::array_t<double>(node.shape, node.numbers.data(), self);
  } else {
    array = py::array_t<std::int64_t>(node.shape, node.integers.data(), self);
  }
  if (node.type == Type::boolean) array = array.attr("astype")("bool");
  array.attr("setflags")(py::arg("write") = false);
  return array;
}

std::optional<py::dict> members_of(const Node& self) {
  if (self.node->type != Type::record) return std::nullopt;
  py::dict members;
  for (const auto& [key, member] : self.node->members) {
    members[text_of(key)] = Node{SharedNode(self.node, &member)};
  }
  return members;
}

py::bytes pickled(const Node& self) {
  std::ostringstream stream;
  io::Node copy = *self.node;
  cereal::BinaryOutputArchive archive(stream);
  archive(copy);
  return stream.str();
}

Node unpickled(const py::bytes& bytes) {
  std::istringstream stream(bytes);
  const auto node = std::make_shared<io::Node>();
  cereal::BinaryInputArchive archive(stream);
  archive(*node);
  return {node};
}

}  // namespace

void define_job_value(py::module_& module) {
  py::class_<JobValue>(module, "JobValue")
      .def_static("table", job_value<JobValue::Table>)
      .def_static("items", job_value<JobValue::List>)
      .def_static("text", job_value<std::string>)
      .def_static("boolean", job_value<bool>)
      .def_static("integer", job_value<std::int64_t>)
      .def_static("number", job_value<double>)
      .def_static("array", array_value)
      .def_static("problem",
                  [](const Result& imported, const std::string& place) {
                    return job_value(imported.problem.value(), place);
                  })
      .def_static(
          "read", [](const std::string& path) { return JobValue::read(path); },
          py::call_guard<py::gil_scoped_release>())
      .def("with_key", [](const JobValue& job, const std::string& key,
                          const std::optional<JobValue>& value) { return job.with(key, value); })
      .def("source_text", [](const JobValue& job) { return text_of(job.source_text()); });
  module.def("require_memory", [](double bytes, const std::string& place) {
    with_place(place, [&] { require_memory(bytes, "a copy of it"); });
  });
}

void define_node(py::module_& module) {
  py::class_<Node>(module, "Node")
      .def("members", members_of)
      .def("array", array_of)
      .def("shape", [](const Node& self) { return self.node->shape; })
      .def("lengths", [](const Node& self) { return self.node->lengths; })
      .def(py::pickle(&pickled, &unpickled));
}

}  // namespace abic::python
