// Values on their way in and out: a job's from Python, and a Document's as NumPy arrays.
#pragma once

#include <pybind11/pybind11.h>

#include "python/results.h"

namespace abic::python {

// Python's class of that name: a part of a Document, which it keeps alive.
struct Node {
  SharedNode node;
};

void define_job_value(pybind11::module_& module);
void define_node(pybind11::module_& module);

}  // namespace abic::python
