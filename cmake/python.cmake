# The Python package: python/abic with the extension of src/python.

# The libraries are the system's or a conda environment's, and so is the Python, whichever comes
# first on the PATH. pip names its own, and -DPython_EXECUTABLE any other.
if(NOT Python_EXECUTABLE)
  if(DEFINED ENV{CONDA_PREFIX} AND EXISTS $ENV{CONDA_PREFIX}/bin/mpirun)
    set(Python_EXECUTABLE $ENV{CONDA_PREFIX}/bin/python3 CACHE FILEPATH "The package's Python")
  elseif(EXISTS /etc/debian_version AND EXISTS /usr/bin/python3)
    set(Python_EXECUTABLE /usr/bin/python3 CACHE FILEPATH "The package's Python")
  endif()
endif()
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS src/python/*.cpp)
Python_add_library(abic_python MODULE WITH_SOABI ${sources})
target_include_directories(abic_python PRIVATE src)
target_link_libraries(abic_python PRIVATE abic_api pybind11::headers)

# In a build, python/abic has the extension and links to the sources.
set(package ${PROJECT_BINARY_DIR}/python/abic)
set_target_properties(abic_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                      CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
file(MAKE_DIRECTORY ${package})
file(GLOB members CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/abic
     python/abic/*.py python/abic/*.pyi python/abic/py.typed)
foreach(member ${members} report)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/abic/${member} ${package}/${member} SYMBOLIC)
endforeach()

if(SKBUILD)
  set(site ${SKBUILD_PLATLIB_DIR})
elseif(Python_SITEARCH MATCHES "dist-packages$")
  set(site lib/python3/dist-packages)
else()
  set(site lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages)
endif()
set(ABIC_PYTHON_FOLDER "" CACHE STRING "Where in the prefix the Python package goes, if not ${site}")
if(ABIC_PYTHON_FOLDER)
  set(site ${ABIC_PYTHON_FOLDER})
endif()
install(TARGETS abic_python DESTINATION ${site}/abic)
install(DIRECTORY python/abic DESTINATION ${site} PATTERN __pycache__ EXCLUDE)
