# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(
  g++ cmake ninja-build pkg-config openmpi-bin libopenmpi-dev libopenblas-dev liblapacke-dev
  libnlopt-dev libhdf5-dev liblzf-dev libboost-dev libboost-program-options-dev
  libeigen3-dev libhwy-dev libtomlplusplus-dev nlohmann-json3-dev libfmt-dev libcereal-dev
  libxxhash-dev libssl-dev libcminpack-dev zlib1g-dev
  pybind11-dev python3-dev python3-numpy python3-h5py python3-matplotlib
)

# Debian's packages serve Debian's Python, whichever comes first on the PATH.
python=${CONDA_PREFIX:-/usr}/bin/python3
[ -x "${CONDA_PREFIX:-}/bin/mpirun" ] || python=/usr/bin/python3

# Open MPI refuses to run as root, as one is in a container, unless it is told twice.
if [ "$(id -u)" = 0 ]; then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi

# Those of the build, and any that are named.
install_packages() {
  set -- "${build_packages[@]}" "$@"
  # The conda environment brings its own.
  [ "$python" = /usr/bin/python3 ] || return 0
  if ! command -v apt-get >/dev/null; then
    [ -e "$root/build/build.ninja" ] ||
      echo "There is no apt here. The build needs the equivalents of these Debian packages," \
        "or the environment of environment.yml: $*" >&2
    return 0
  fi
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if [ "$(id -u)" != 0 ]; then
    as_root=(sudo "${as_root[@]}")
    if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }
    then
      echo "Packages are missing, and installing them takes root. Ask for:" >&2
      echo "  apt-get install ${missing[*]}" >&2
      echo "or use the conda environment of environment.yml, which needs no root." >&2
      return 1
    fi
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# Usage: build FOLDER TARGET [CMAKE OPTION...]. It prints nothing if there is nothing to do.
build() {
  local folder=$root/$1 target=$2 log generator=()
  shift 2
  [ -e "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
  if [ $# -gt 0 ] || ! { [ -e "$folder/build.ninja" ] || [ -e "$folder/Makefile" ]; }; then
    log=$(cmake -S "$root" -B "$folder" "${generator[@]}" "$@" 2>&1) || {
      echo "$log" >&2
      return 1
    }
  fi
  cmake --build "$folder" --target "$target" --parallel "$(nproc)" 2>&1 |
    { grep --line-buffered -v -e 'no work to do' -e 'Re-checking globbed' || true; } >&2
}
