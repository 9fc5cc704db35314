# Collects every library that abic stands on in the target abic_dependencies.

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(cereal REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(packages REQUIRED IMPORTED_TARGET openblas nlopt libhwy libxxhash cminpack)
find_library(LAPACKE_LIBRARY lapacke REQUIRED)
find_path(LZF_INCLUDE_DIR lzf.h PATH_SUFFIXES liblzf REQUIRED)
find_library(LZF_LIBRARY lzf REQUIRED)

add_library(abic_dependencies INTERFACE)
target_link_libraries(abic_dependencies INTERFACE
                      MPI::MPI_CXX HDF5::HDF5 Boost::program_options Eigen3::Eigen fmt::fmt
                      nlohmann_json::nlohmann_json cereal::cereal PkgConfig::packages
                      tomlplusplus::tomlplusplus ${LAPACKE_LIBRARY} ${LZF_LIBRARY})
# Eigen hands large products to OpenBLAS, and aligns its storage for the widest vectors.
target_compile_definitions(abic_dependencies INTERFACE EIGEN_USE_BLAS EIGEN_MAX_ALIGN_BYTES=64)
set_source_files_properties(src/io/hdf5_group.cpp PROPERTIES INCLUDE_DIRECTORIES ${LZF_INCLUDE_DIR})
