// The datasets of an HDF5 file, as arrays of samples.
#include "abic/io/base/hdf5.h"
#include "abic/io/formats/sample_arrays.h"

namespace abic::io {

std::vector<SampleArray> hdf5_arrays(
    const std::filesystem::path& path,
    const std::function<std::vector<std::string>(const ListNames& all)>& choose) {
  const Hdf5File file = Hdf5File::open(path);
  std::vector<SampleArray> arrays;
  for (const std::string& name : choose([&] { return file.datasets(); })) {
    // An open dataset holds a cache, and a process may hold only so many files.
    const auto read = [path, name](const Slab& slab, ComplexPart part, double* values) {
      const Hdf5File again = Hdf5File::open(path);
      const Hdf5Dataset dataset = again.dataset(name);
      dataset.require_all_written();
      const bool imaginary = part == ComplexPart::imaginary;
      dataset.read_strided(slab.start, slab.count, slab.step, imaginary, values);
    };
    const Hdf5Dataset stored = file.dataset(name);
    arrays.push_back({name, stored.place(), stored.shape(), stored.holds_complex(), read});
  }
  return arrays;
}

}  // namespace abic::io
