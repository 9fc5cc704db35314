# Everything that builds and runs abic, without root. See docs/install.md.
name: abic
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - ninja
  - pkg-config
  - openmpi
  - openblas
  - liblapacke
  - libblas=*=*openblas
  - hdf5=*=nompi*
  - nlopt
  - cminpack
  - eigen
  - libhwy
  - libboost-devel
  - tomlplusplus
  - nlohmann_json
  - fmt
  - cereal
  - xxhash
  - openssl
  - liblzf
  - zlib
  # For the Python package, and abic report.
  - python >=3.9
  - pybind11 >=2.10
  - scikit-build-core >=0.10
  - pip
  - numpy
  - h5py
  - matplotlib-base >=3.6
