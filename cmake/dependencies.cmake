# Finds every library that abic stands on.

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(cereal REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(kernels REQUIRED IMPORTED_TARGET openblas libhwy)
pkg_check_modules(nlopt REQUIRED IMPORTED_TARGET nlopt)
pkg_check_modules(cminpack REQUIRED IMPORTED_TARGET cminpack)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
find_library(LAPACKE_LIBRARY lapacke REQUIRED)
find_path(LZF_INCLUDE_DIR lzf.h PATH_SUFFIXES liblzf REQUIRED)
find_library(LZF_LIBRARY lzf REQUIRED)

# What every part may use.
add_library(abic_numerics INTERFACE)
target_link_libraries(abic_numerics INTERFACE Eigen3::Eigen Boost::headers fmt::fmt cereal::cereal
                                              PkgConfig::kernels ${LAPACKE_LIBRARY})
# Eigen hands large products to OpenBLAS, and aligns its storage for the widest vectors.
target_compile_definitions(abic_numerics INTERFACE EIGEN_USE_BLAS EIGEN_MAX_ALIGN_BYTES=64)

add_library(abic_lzf INTERFACE)
target_include_directories(abic_lzf SYSTEM INTERFACE ${LZF_INCLUDE_DIR})
target_link_libraries(abic_lzf INTERFACE ${LZF_LIBRARY})
