#pragma once

// A Document as JSON, in an HDF5 group, and as CSV.

#include <functional>
#include <string>
#include <string_view>

#include "abic/io/base/document.h"

namespace abic::io {

class Hdf5Dataset;
class Hdf5Group;

// Gives `write` the JSON in pieces, so that a long list never stands whole in memory. NaN and
// infinity are null.
void write_json(const View& value, const std::function<void(std::string_view)>& write);
std::string json_text(const View& value);
// Whether the JSON holds just this value, however it is laid out.
bool json_equals(std::string_view json, const View& value);

// A record becomes a group and an array a dataset. Attributes say what the shapes do not, such as
// which groups are lists, so that read_document() gives the same Document back.
void write_document(const Hdf5Group& group, const Document& document);
// What write_document() wrote. It passes over the group's other members.
Document read_document(const Hdf5Group& group);
// A dataset's values and shape alone.
Node read_array(const Hdf5Dataset& dataset);

// A list of records whose members are single values, under a header of their keys.
std::string csv_text(const View& records);

}  // namespace abic::io
