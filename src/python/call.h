// One call from Python into the api, which leaves the interpreter free and can be interrupted.
#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <optional>
#include <string>

#include "abic/api/context.h"

namespace abic::python {

namespace py = pybind11;

// Files' names, and so messages, need not be UTF-8. Such bytes become U+FFFD.
py::str text_of(std::string_view bytes);

// Turns the api's exceptions into those of abic/_errors.py.
void register_errors();

class Call : private ProgressDisplay {
 public:
  // `listener` is a Listener of abic/_listener.py.
  explicit Call(py::object listener) : listener_(std::move(listener)) {}

  // Does `work` without the GIL, on the ranks of an MPI communicator or alone. An exception that
  // Python raises meanwhile, as on Ctrl-C, stops the work and is raised again from here.
  void run(const std::function<void(const api::Context&)>& work,
           std::optional<int> communicator = {});

  // For that work: does `step` with the GIL. If Python raises, this throws a C++ exception that
  // can be sent to the other ranks.
  void in_python(const std::function<void()>& step);

 private:
  void tell_listener(const std::function<void()>& step);
  bool should_stop();
  void show(const Progress& progress) override;
  void clear() override;

  py::object listener_;
  std::optional<py::error_already_set> raised_;
  Stopwatch since_poll_;
};

}  // namespace abic::python
