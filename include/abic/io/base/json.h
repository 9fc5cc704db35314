// A command's results are one JSON object, which is printed as it is, or as tables, and stored.
#pragma once

#include <nlohmann/json.hpp>

#include "abic/core/matrix.h"

namespace abic::io {

class Hdf5Group;

// NaN prints as null.
using Json = nlohmann::ordered_json;

Json json_list(const Vector& values);
Json json_rows(const Matrix& values);

// Stores an object's members in a group. An object becomes a group and a list a dataset; a list of
// objects becomes a group with one dataset for each key, whose first axis is the list. Lists that
// are shorter than their neighbours, and missing values, are padded with NaN or empty text.
void write_json(const Hdf5Group& group, const Json& object);

}  // namespace abic::io
