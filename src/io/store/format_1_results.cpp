#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/store/format_1.h"

namespace abic::io::format_1 {
namespace {

using Paths = std::set<std::string>;

// Each of these sets has the paths of all four commands' results.
const Paths LISTS_OF_RECORDS = {"rows",
                                "ensembles",
                                "ensembles/members",
                                "scans",
                                "fits",
                                "targets",
                                "experiments",
                                "uncertainty_by_nuclide",
                                "uncertainty_by_reaction",
                                "uncertainty_by_pair",
                                "largest_shifts",
                                "candidates",
                                "candidates/ranges",
                                "functions",
                                "data",
                                "without_covariance"};
// With what lies under them.
const Paths PADDED = {"rows/mean_theta",   "rows/theta",  "rows/theta_labels", "fits/theta_labels",
                      "ensembles/members", "scans/theta", "scans/mean_abic",   "scans/u",
                      "candidates/ranges", "data"};
const Paths ONLY_IN_FILE = {"method_covariance",
                            "method_correlation",
                            "method_eigenvalues",
                            "histograms",
                            "parameters",
                            "group_boundaries",
                            "data"};
// Groups beside the results: the checkpoint, kept samples and large matrices.
const Paths OTHER_GROUPS = {"checkpoint",       "samples",   "models",
                            "models_by_number", "posterior", "prior_covariance"};
constexpr int DEEPEST = 8;

// Padding is NaN or empty text. A list of records has it where its first column, a name, has.
std::vector<std::int64_t> true_lengths(const Node& node, const Shape& enclosing) {
  const Node& column = node.members.empty() ? node : node.members.front().second;
  const Index room = node.shape[enclosing.size()];
  std::vector<std::int64_t> lengths(size_of(enclosing), room);
  if (size_of(column.shape) == 0) return lengths;
  const Index stride = size_of(column.shape) / (std::ssize(lengths) * room);
  const auto is_padding = [&](Index entry) {
    if (column.type == Node::Type::text) return column.texts[entry * stride].empty();
    return column.type == Node::Type::number && std::isnan(column.numbers[entry * stride]);
  };
  for (Index row = 0; row < std::ssize(lengths); ++row) {
    while (lengths[row] > 0 && is_padding(row * room + lengths[row] - 1)) --lengths[row];
  }
  return lengths;
}

// The length of a list of records shows only in the shape of its columns.
Index record_count(const Hdf5Group& group, std::size_t axis) {
  for (const std::string& link : group.members()) {
    const Shape shape = group.has_group(link) ? Shape() : group.dataset(link).shape();
    if (shape.size() > axis) return shape[axis];
  }
  throw InputError::at(group.place(), "is damaged: it has no columns");
}

Node read_node(const Hdf5Group& group, const std::string& link, const std::string& path,
               const Shape& enclosing, bool is_padded) {
  is_padded |= PADDED.contains(path);
  Node node(Node::Type::record, enclosing);
  if (group.has_group(link) && std::ranges::count(path, '/') < DEEPEST) {
    const Hdf5Group inner = group.group(link);
    if (LISTS_OF_RECORDS.contains(path))
      node.shape.push_back(record_count(inner, enclosing.size()));
    // Within a padded list of records, the list's lengths serve for its columns.
    const bool pads_columns = is_padded && (enclosing.empty() || node.shape == enclosing);
    for (const std::string& member : inner.members_as_written()) {
      node.members.emplace_back(text_of_link(member), read_node(inner, member, path + "/" + member,
                                                                node.shape, pads_columns));
    }
  } else {
    node = read_array(group.dataset(link));
    if (node.shape.size() < enclosing.size() ||
        !std::equal(enclosing.begin(), enclosing.end(), node.shape.begin())) {
      throw InputError::at(group.dataset(link).place(), "is damaged: its shape is wrong");
    }
  }
  if (is_padded && !enclosing.empty() && node.shape.size() > enclosing.size()) {
    node.lengths = true_lengths(node, enclosing);
  }
  if (path == "rows/converged" && node.type == Node::Type::integer) node.type = Node::Type::boolean;
  node.is_optional = path == "candidates/failure";
  return node;
}

bool is_only_in_file(const Hdf5Group& file, const std::string& command, const std::string& link) {
  if (link == "experiment_names") return command == "study";
  // The file has a grid of its own where the job names none.
  if (link == "functions") {
    return lower_case(file.dataset("job").read_strings().at(0)).find("grid") == std::string::npos;
  }
  return ONLY_IN_FILE.contains(link);
}

}  // namespace

Document read_document(const Hdf5Group& file, const std::string& command) {
  Document document;
  for (const std::string& link : file.members()) {
    if (link == "job" || (OTHER_GROUPS.contains(link) && file.has_group(link))) continue;
    Node node = read_node(file, link, link, {}, false);
    // Every empty list was stored as integers.
    const bool lists_texts = link == "notes" || link == "filtered";
    if (lists_texts && size_of(node.shape) == 0) node = Node(Node::Type::text, {0});
    document.add(link, std::move(node),
                 is_only_in_file(file, command, link) ? Shown::in_file : Shown::everywhere);
  }
  if (!file.has("notes")) document.add("notes", std::vector<std::string>());
  return document;
}

}  // namespace abic::io::format_1
