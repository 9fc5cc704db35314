#include <hdf5.h>

#include "abic/io/base/hdf5.h"
#include "support/helpers.h"

namespace abic::io {
namespace {

herr_t count_error(hid_t /*stack*/, void* count) {
  ++*static_cast<int*>(count);
  return 0;
}

TEST(Hdf5Library, AHostsErrorHandlerIsNeitherCalledNorLost) {
  const ScratchFolder folder;
  int errors = 0;
  H5Eset_auto2(H5E_DEFAULT, count_error, &errors);
  Hdf5File::create(folder / "a.h5", "a.h5").close();
  EXPECT_FALSE(Hdf5File::open(folder / "a.h5").has("no/such/group"));
  EXPECT_FALSE(Hdf5File::is_hdf5(folder / "absent.h5"));
  EXPECT_EQ(errors, 0);
  H5Fclose(-1);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  EXPECT_EQ(errors, 1);
}

TEST(Hdf5Library, AFileThatTheHostHasOpenCanBeRead) {
  const ScratchFolder folder;
  Hdf5File::create(folder / "a.h5", "a.h5").write("v", Vector{{1, 2}});
  for (const unsigned mode : {H5F_ACC_RDONLY, H5F_ACC_RDWR}) {
    const Hdf5Handle host(H5Fopen((folder / "a.h5").c_str(), mode, H5P_DEFAULT));
    ASSERT_GE(host, 0);
    EXPECT_EQ(Hdf5File::open(folder / "a.h5").dataset("v").read_vector(), (Vector{{1, 2}}));
  }
}

std::size_t copy_chunk(unsigned /*flags*/, std::size_t /*value_count*/, const unsigned* /*values*/,
                       std::size_t bytes, std::size_t* /*room*/, void** /*buffer*/) {
  return bytes;
}

TEST(Hdf5Library, AHostsLzfFilterStaysInUse) {
  constexpr H5Z_filter_t LZF = 32000;
  const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, LZF, 1, 1, "host", nullptr, nullptr, copy_chunk};
  ASSERT_GE(H5Zregister(&filter), 0);
  const ScratchFolder folder;
  const Vector values{{1, 2, 3}};
  {
    const hsize_t size = 3;
    const Hdf5Handle file(
        H5Fcreate((folder / "a.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    const Hdf5Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    const Hdf5Handle space(H5Screate_simple(1, &size, nullptr));
    H5Pset_chunk(creation, 1, &size);
    H5Pset_filter(creation, LZF, H5Z_FLAG_MANDATORY, 0, nullptr);
    const Hdf5Handle dataset(
        H5Dcreate2(file, "v", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
  }
  EXPECT_EQ(Hdf5File::open(folder / "a.h5").dataset("v").read_vector(), values);
  EXPECT_GE(H5Zunregister(LZF), 0);
}

}  // namespace
}  // namespace abic::io
