#pragma once

// What makes two Monte Carlo runs the same, so that one may go on from the other's checkpoint.
//
// The names here are part of the file format. A new setting that changes the samples joins the
// values only where it is not at its default, so that stored runs keep their identity.

#include <map>
#include <optional>
#include <string>

#include "abic/io/base/document.h"
#include "abic/io/base/hdf5.h"

namespace abic::study {
struct StudySetup;
}
namespace abic::average {
struct Closure;
}

namespace abic::io {

// How the names of these kinds of covariance and vector begin.
inline const std::string MATRIX_PREFIX = "matrices/";
inline const std::string PRIOR_PART_PREFIX = "prior_parts/";
inline const std::string DATA_PREFIX = "data/";

struct RunIdentity {
  // These must be equal.
  Document values;
  // These may differ by rounding, as they do between kinds of CPU.
  std::map<std::string, Matrix> covariances = {};
  std::map<std::string, Vector> vectors = {};
  // Whether the repair changed M. It is not compared, but may explain a difference.
  bool has_repaired_prior = false;
};

RunIdentity identity_of(const study::StudySetup& setup);
RunIdentity identity_of(const average::Closure& closure);

void write_identity(const Hdf5Group& group, const RunIdentity& identity);
// The name of the first value or covariance in which the stored identity differs from this one.
std::optional<std::string> first_difference(const Hdf5Group& stored, const RunIdentity& identity);
// Whether the group has this covariance under `link`, but for rounding.
bool has_covariance(const Hdf5Group& stored, const std::string& link, const Matrix& covariance);
// Words for such a name, to follow "was written with another".
std::string describe_difference(const std::string& name);

}  // namespace abic::io
