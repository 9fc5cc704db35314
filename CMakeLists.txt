cmake_minimum_required(VERSION 3.22)
project(abic VERSION 1.0.0 LANGUAGES C CXX
        DESCRIPTION "Model choice by information criteria, tested by Monte Carlo")

option(ABIC_TESTS "Build the unit tests" OFF)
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
if(ABIC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/main.cpp$")
add_library(abic_library STATIC ${library_sources})
# Highway includes a kernel's source once for each vector width, by its path under src/.
target_include_directories(abic_library PUBLIC include PRIVATE src)
target_link_libraries(abic_library PUBLIC abic_dependencies)
set_source_files_properties(src/core/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS ABIC_VERSION="${PROJECT_VERSION}")
# Eigen's own macros changed their meaning in version 5.
set_source_files_properties(src/cli/program.cpp PROPERTIES
                            COMPILE_DEFINITIONS ABIC_EIGEN_VERSION="${Eigen3_VERSION}")

add_executable(abic src/main.cpp)
target_link_libraries(abic PRIVATE abic_library)
include(cmake/install.cmake)

if(ABIC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
