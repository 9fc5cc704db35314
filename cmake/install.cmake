# The install and the Debian package. abic finds share/ from where it is, so both can be moved.

# In a build, share/ is beside the program.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/abic)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/abic/report ${PROJECT_BINARY_DIR}/share/abic/report
     SYMBOLIC)

# Libraries from conda or a cluster's modules are found again without LD_LIBRARY_PATH.
set_target_properties(abic PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set(bin bin)
set(share share)
if(SKBUILD)
  # pip puts these parts of a wheel in the environment's bin/ and share/.
  set(bin ${SKBUILD_SCRIPTS_DIR})
  set(share ${SKBUILD_DATA_DIR}/share)
endif()
install(TARGETS abic DESTINATION ${bin})
# The command has its own copy of the report, which it runs with any Python.
install(DIRECTORY jobs python/abic/report DESTINATION ${share}/abic PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION ${share}/doc/abic)
install(FILES README.md DESTINATION ${share}/doc/abic OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The abic maintainers" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
    "abic adjusts nuclear data with a method covariance chosen by ABIC, averages
fits by BAIC, BPIC and PPIC, and measures over MPI how well those choices work.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# dpkg-shlibdeps adds the libraries.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "openmpi-bin, python3 (>= 3.9), python3-h5py, python3-matplotlib (>= 3.6), python3-numpy")
if(ABIC_PYTHON_PACKAGE)
  # The extension fits one minor version of Python.
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
endif()
include(CPack)
