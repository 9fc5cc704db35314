#include "python/call.h"

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/io/base/summary.h"

namespace abic::python {
namespace {

// Taking the GIL from a busy thread takes 5 ms, so this costs the work a tenth at worst.
constexpr double SECONDS_BETWEEN_POLLS = 0.05;

py::object errors() {
  return py::module_::import("abic._errors");
}

// Raises what that function of abic/_errors.py makes of the texts.
template <class... Texts>
void raise(const char* maker, const Texts&... texts) {
  try {
    const py::object error = errors().attr(maker)(text_of(texts)...);
    PyErr_SetObject(py::type::handle_of(error).ptr(), error.ptr());
  } catch (py::error_already_set& meanwhile) {
    // Such as a second Ctrl-C.
    meanwhile.restore();
  }
}

void translate(std::exception_ptr thrown) {  // NOLINT: pybind11 sets the signature.
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const InputError& error) {
    raise("input_error", error.place(), error.cause());
  } catch (const Interrupted& error) {
    raise("interruption", error.what());
  } catch (const py::builtin_exception&) {
    throw;
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    raise("RunError", error.what());
  }
}

}  // namespace

py::str text_of(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace");
  if (text == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

void register_errors() {
  py::register_local_exception_translator(translate);
}

void Call::run(const std::function<void(const api::Context&)>& work,
               std::optional<int> communicator) {
  const auto on_note = [this](const std::string& note) {
    tell_listener([&] { listener_.attr("note")(text_of(io::harmless(note))); });
  };
  try {
    const py::gil_scoped_release released;
    std::optional<runner::Ranks> ranks;
    if (communicator) ranks.emplace(*communicator);
    work({.ranks = ranks ? *ranks : runner::Ranks::alone(),
          .should_stop = [this] { return should_stop(); },
          .on_note = on_note,
          .progress = this});
  } catch (const Interrupted&) {
    // This becomes a KeyboardInterrupt too, and says what was saved.
    if (!raised_ || raised_->type().is(py::handle(PyExc_KeyboardInterrupt))) throw;
  } catch (const InputError&) {
    if (!raised_) throw;
  }
  if (raised_) throw py::error_already_set(*raised_);
}

void Call::in_python(const std::function<void()>& step) {
  const py::gil_scoped_acquire acquired;
  try {
    step();
  } catch (const py::error_already_set& error) {
    raised_ = error;
    if (!error.matches(PyExc_Exception)) throw Interrupted("stopped");
    if (!error.matches(errors().attr("InputError"))) throw InputError("{}", error.what());
    throw InputError::at(py::str(error.value().attr("place")), "{}",
                         std::string(py::str(error.value().attr("cause"))));
  }
}

// Never throws, since the work may be saving or unwinding. It will ask should_stop() soon.
void Call::tell_listener(const std::function<void()>& step) {
  const py::gil_scoped_acquire acquired;
  try {
    step();
  } catch (const py::error_already_set& error) {
    if (!raised_) raised_ = error;
  }
}

bool Call::should_stop() {
  if (!raised_ && since_poll_.seconds() >= SECONDS_BETWEEN_POLLS) {
    tell_listener([&] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      listener_.attr("poll")();
    });
    since_poll_ = {};
  }
  return raised_.has_value();
}

void Call::show(const Progress& progress) {
  const std::string text = io::progress_text(progress);
  tell_listener([&] {
    listener_.attr("show")(progress.unit, progress.done, progress.total, progress.seconds, text);
  });
}

void Call::clear() {
  tell_listener([&] { listener_.attr("clear")(); });
}

}  // namespace abic::python
