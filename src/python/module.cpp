// abic._core, the compiled part of the Python package. python/abic/_core.pyi describes it.

#include <pybind11/stl.h>

#include "abic/core/interruption.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/store/report_files.h"
#include "python/call.h"
#include "python/results.h"
#include "python/values.h"

namespace abic::python {
namespace {

// Paths come and go as bytes.
using Paths = std::vector<std::string>;

struct Request {
  io::JobValue job;
  api::RunOptions options;
};

Request request_of(io::JobValue job, std::optional<std::string> job_text,
                   std::optional<api::Output> output, bool keeps_samples,
                   std::optional<double> checkpoint_seconds) {
  return {std::move(job),
          {.output = std::move(output),
           .checkpoint_seconds = checkpoint_seconds,
           .keeps_samples = keeps_samples,
           .job_text = std::move(job_text)}};
}

std::optional<Result> run(const std::string& command, const py::function& make_request,
                          std::optional<int> communicator, const py::object& listener) {
  std::optional<Result> result;
  Call call(listener);
  const auto work = [&](const api::Context& context) {
    Request request;
    context.ranks.on_root(
        [&] { call.in_python([&] { request = make_request().cast<Request>(); }); });
    result = run_command(command, request.job, request.options, context);
  };
  call.run(work, communicator);
  return result;
}

// For work that is no function of the api, but should stop as those do.
void run_alone(const py::object& listener, const std::function<void()>& work) {
  Call(listener).run([&](const api::Context& context) { context.run(work); });
}

Result load_file(const std::string& path, const py::object& listener) {
  Result result;
  run_alone(listener, [&] { result = load(path); });
  return result;
}

void save(const Result& result, const api::Output& output, const py::object& listener) {
  Call(listener).run([&](const api::Context& context) { result.save(output, context); });
}

void copy(const std::string& command, const std::string& file, const api::Output& output,
          const Paths& inputs) {
  save_copy(command, file, output, {inputs.begin(), inputs.end()});
}

Node compute_rest(const Result& result, const py::object& listener) {
  io::Document rest;
  if (result.compute_rest) {
    Call(listener).run([&](const api::Context& context) { rest = result.compute_rest(context); });
  }
  return {std::make_shared<const io::Node>(std::move(rest).node())};
}

py::str json_of(const Node& document, const py::object& listener) {
  std::string json;
  run_alone(listener, [&] {
    io::write_json(*document.node, [&](std::string_view piece) {
      throw_if_stopped();
      json += piece;
    });
  });
  return text_of(json);
}

void write_report(const api::Output& page, const std::optional<std::string>& figures,
                  const Paths& inputs, const py::function& draw_into) {
  const io::ReportFiles files(
      {page.path, "report", page.overwrite, {inputs.begin(), inputs.end()}});
  draw_into(py::bytes(files.scratch().string()));
  if (figures) files.publish_figures(*figures);
  files.publish_page();
}

py::list inputs_of(const Result& result) {
  py::list inputs;
  for (const std::filesystem::path& input : result.inputs) inputs.append(py::bytes(input.string()));
  return inputs;
}

void define_result(py::module_& module) {
  py::class_<Result>(module, "Result")
      .def_readonly("command", &Result::command)
      .def_readonly("is_finished", &Result::is_finished)
      .def("document", [](const Result& result) { return Node{result.document}; })
      .def("job_text", [](const Result& result) { return text_of(result.job_text); })
      .def("version", [](const Result& result) { return text_of(result.version); })
      .def("inputs", inputs_of)
      .def("compute_rest", compute_rest)
      .def("save", save);
}

void define_module(py::module_& module) {
  register_errors();
  define_node(module);
  py::class_<api::Output>(module, "Output").def(py::init<std::string, bool>());
  define_result(module);
  define_job_value(module);
  py::class_<Request>(module, "Request").def(py::init(&request_of));
  module.attr("VERSION") = text_of(program_version());
  module.def("run", run);
  module.def("load", load_file);
  module.def("copy", copy, py::call_guard<py::gil_scoped_release>());
  module.def("json", json_of);
  module.def("summary", [](const std::string& command, const Node& document) {
    return text_of(summary_of(command, *document.node));
  });
  module.def("write_report", write_report);
}

}  // namespace
}  // namespace abic::python

PYBIND11_MODULE(_core, module) {
  abic::python::define_module(module);
}
