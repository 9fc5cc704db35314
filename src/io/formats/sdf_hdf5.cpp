// The HDF5 form of SCALE's sensitivity data file, which has a row of each dataset for each profile.
#include <cmath>
#include <limits>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/formats/nuclear_files.h"
#include "abic/nuclear/identifiers.h"
#include "io/formats/sdf_profiles.h"

namespace abic::io {
namespace {

Vector column_of(const Hdf5File& file, const std::string& name, Index profiles) {
  const Hdf5Dataset dataset = file.dataset(name);
  if (dataset.shape() == Shape{profiles}) return dataset.read_vector();
  throw InputError::at(dataset.place(), "is {}, but there are {} profiles",
                       shape_text(dataset.shape()), profiles);
}

int identifier(double value, std::string_view name, int least) {
  if (value >= least && value <= std::numeric_limits<int>::max()) return static_cast<int>(value);
  throw InputError("has the {} {:g}", name, value);
}

std::optional<double> number_attribute(const Hdf5File& file, const std::string& name) {
  const Vector values = file.numbers_attribute(name);
  return values.size() == 1 && values.allFinite() ? std::optional(values[0]) : std::nullopt;
}

nuclear::Sensitivities read_sdf_hdf5(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path);
  const Vector energies = file.numbers_attribute("list_energies");
  const Hdf5Dataset dataset = file.dataset("profile_values");
  const Shape shape = dataset.shape();
  const Index groups = energies.size() - 1;
  if (shape.size() != 2 || shape[1] != groups || groups < 1 || groups > limits::ENERGY_GROUPS) {
    throw InputError::at(dataset.place(),
                         "is {}, but the attribute list_energies has {} boundaries; the limit is "
                         "{} groups",
                         shape_text(shape), energies.size(), limits::ENERGY_GROUPS);
  }
  SdfProfiles profiles(path.string());
  with_place(path.string(), [&] { profiles.set_boundaries(energies.reverse()); });
  profiles.file().value = number_attribute(file, "reference_value");
  profiles.file().value_sd = number_attribute(file, "reference_sigma");

  const Matrix values = dataset.read_matrix();
  const auto column = [&](const std::string& name) { return column_of(file, name, shape[0]); };
  const Vector zaids = column("nuclide_id"), mts = column("mt"), sums = column("values_sum");
  const Vector units = column("unit"), regions = column("region"), materials = column("material");
  for (Index i = 0; i < shape[0]; ++i) {
    with_place(fmt::format("{}: row {}", dataset.place(), i), [&] {
      const Vector profile = values.row(i).reverse();
      const bool is_of_whole_system = units[i] == 0 && regions[i] == 0 && materials[i] == 0;
      if (is_of_whole_system) SdfProfiles::require_sum(profile, sums[i]);
      const int zaid = identifier(zaids[i], "nuclide_id", 1);
      profiles.add({{zaid, nuclear::isomer_in_zaid(zaid)}, identifier(mts[i], "mt", 0)}, profile,
                   is_of_whole_system);
    });
  }
  return std::move(profiles).finish();
}

}  // namespace

const NuclearFormat SDF_HDF5{.name = "SCALE sdf, HDF5", .read_archive = read_sdf_hdf5};

}  // namespace abic::io
