cmake_minimum_required(VERSION 3.22)
project(abic VERSION 1.0.0 LANGUAGES C CXX
        DESCRIPTION "Model choice by information criteria, tested by Monte Carlo")

option(ABIC_TESTS "Build the unit tests" OFF)
option(ABIC_PYTHON_PACKAGE "Build the Python package" ON)
option(ABIC_WERROR "Treat compiler warnings as errors" OFF)
option(ABIC_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/dependencies.cmake)

add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno $<$<BOOL:${ABIC_WERROR}>:-Werror>)
# GCC 12 sees overlapping copies in sound uses of std::string (its bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)
endif()
if(ABIC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# A part is the sources of one folder. It can call only the parts and libraries that it lists here,
# which keeps the table in docs/architecture.md true.
function(abic_part folder)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "USES;PRIVATELY")
  string(REPLACE "/" "_" target abic_${folder})
  file(GLOB sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
  add_library(${target} STATIC ${sources})
  # Highway includes a kernel's source once for each vector width, by its path under src/.
  target_include_directories(${target} PUBLIC include PRIVATE src)
  target_link_libraries(${target} PUBLIC ${part_USES} PRIVATE ${part_PRIVATELY})
  # The Python module links the same objects as the program.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             CXX_VISIBILITY_PRESET hidden)
endfunction()

abic_part(core USES abic_numerics)
# See src/core/huge_pages.cpp.
target_link_options(abic_core INTERFACE LINKER:--wrap=malloc)
abic_part(runner USES abic_core PRIVATELY MPI::MPI_CXX)
abic_part(covariance USES abic_core PRIVATELY PkgConfig::nlopt)
abic_part(robust USES abic_covariance)
abic_part(nuclear USES abic_covariance)
abic_part(adjust USES abic_nuclear abic_robust)
abic_part(study USES abic_adjust abic_runner)
abic_part(average USES abic_runner PRIVATELY PkgConfig::cminpack)
add_library(abic_science INTERFACE)
target_link_libraries(abic_science INTERFACE abic_study abic_adjust abic_nuclear abic_average)

abic_part(io/base USES abic_core
          PRIVATELY HDF5::HDF5 abic_lzf ZLIB::ZLIB nlohmann_json::nlohmann_json
                    tomlplusplus::tomlplusplus)
abic_part(io/formats USES abic_io_base abic_science PRIVATELY nlohmann_json::nlohmann_json)
abic_part(io/store USES abic_io_base abic_science PRIVATELY PkgConfig::xxhash PkgConfig::crypto)
abic_part(io/jobs USES abic_io_formats abic_io_store)
abic_part(io/results USES abic_io_jobs)
abic_part(api USES abic_io_results)
abic_part(cli USES abic_api PRIVATELY Boost::program_options MPI::MPI_CXX PkgConfig::nlopt)

set_source_files_properties(src/core/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS ABIC_VERSION="${PROJECT_VERSION}")
# Eigen's own macros changed their meaning in version 5.
set_source_files_properties(src/cli/program.cpp PROPERTIES
                            COMPILE_DEFINITIONS ABIC_EIGEN_VERSION="${Eigen3_VERSION}")

add_executable(abic src/main.cpp)
target_link_libraries(abic PRIVATE abic_cli)
if(ABIC_PYTHON_PACKAGE)
  include(cmake/python.cmake)
endif()
include(cmake/install.cmake)

if(ABIC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
