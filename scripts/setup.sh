# shellcheck shell=bash
# Finds out what a command lacks, then installs it or names it.

# Group, Debian and Ubuntu package, and what it gives: a program on PATH, or a CMake package.
readonly programs="
build g++ ${CXX:-c++}
build cmake cmake
build ninja-build ninja
test python3 python3
test python3-venv python3:ensurepip
test openmpi-bin mpiexec
test gfortran ${FC:-gfortran}
test redis-tools redis-cli
test git git
test bubblewrap bwrap
labs python3 python3
package patchelf patchelf
package python3-venv python3:ensurepip
package python3-dev header:Python.h
package openmpi-bin mpiexec
package file file
package xz-utils xz
package dpkg-dev dpkg:dpkg-shlibdeps
bench python3-venv python3:ensurepip
lint git git
lint python3-dev header:Python.h
lint shellcheck shellcheck
lint python3-venv python3:ensurepip
lint clang-format-22 llvm:clang-format
lint clang-tidy-22 llvm:clang-tidy"

readonly libraries="
build libasio-dev Asio
build libcli11-dev CLI11
build libdeflate-dev Deflate
build libeigen3-dev Eigen3
build libfftw3-dev FFTW
build libfmt-dev fmt
build libhdf5-dev HDF5
build libhiredis-dev Hiredis
build libhwy-dev hwy
build libisal-dev ISAL
build liblzf-dev LZF
build libopenmpi-dev MPI
build libpng-dev PNG
build libprotozero-dev Protozero
build libtomlplusplus-dev tomlplusplus
build libxxhash-dev XxHash
build nlohmann-json3-dev nlohmann_json
formats libblosc-dev Blosc
formats libnetcdf-dev NetCDF
formats libzstd-dev Zstd
bench libbenchmark-dev benchmark
test libbenchmark-dev benchmark
test libgmock-dev GTest
test librapidcheck-dev rapidcheck
emulator libboost-context-dev Boost"

# Conda's CMake would otherwise pair the system's headers with the environment's libraries.
if [[ -n ${CONDA_PREFIX:-} && $(command -v cmake) == "$CONDA_PREFIX"/* ]]; then
  export CMAKE_PREFIX_PATH=$CONDA_PREFIX${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
fi

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf './run: %s\n' "$*" >&2
  exit 1
}

# Runs a command, showing it first.
show() {
  printf '$ %s\n' "$*" >&2
  "$@"
}

has() { command -v "$1" >/dev/null; }

is_installed() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

# Prints the command for version 22 of an LLVM tool. Debian's has a suffix; conda's and a module's have none.
llvm_tool() {
  local name
  for name in "$1-22" "$1"; do
    if has "$name" && [[ $("$name" --version) == *"version 22."* ]]; then
      echo "$name"
      return
    fi
  done
  return 1
}

has_program() {
  case $1 in
    llvm:*) llvm_tool "${1#*:}" >/dev/null ;;
    dpkg:*) ! is_installed dpkg || has "${1#*:}" ;; # only where a .deb is made
    header:*) [[ -f $(python3 -c "import sysconfig; print(sysconfig.get_path('include'))" 2>/dev/null)/${1#*:} ]] ;;
    python3:*) python3 -c "import ${1#*:}" 2>/dev/null ;;
    *) has "${1%% *}" ;;
  esac
}

# Prints "PACKAGE WHAT" for the rows of a table that belong to the given groups.
rows_of() {
  local table=$1 group row
  shift
  while read -r group row; do
    if [[ -n $group && " $* " == *" $group "* ]]; then echo "$row"; fi
  done <<<"$table"
}

missing_programs() {
  local package program
  rows_of "$programs" "$@" | while read -r package program; do
    has_program "$program" || echo "$package ${program#*:}"
  done
}

# Asks CMake about whatever dpkg does not know, since a module or a conda environment may supply it.
missing_libraries() {
  local package name names="" doubtful=() folder report row
  while read -r package name; do
    if ! is_installed "$package"; then
      doubtful+=("$package $name")
      names+="$name;"
    fi
  done < <(rows_of "$libraries" "$@")
  [[ -n $names ]] || return 0

  folder=$(mktemp -d)
  report=$(cmake -S scripts/probe -B "$folder" -G Ninja "-DPACKAGES=$names" 2>/dev/null) || true
  rm -rf "$folder"
  for row in "${doubtful[@]}"; do
    [[ $report == *"<found ${row#* }>"* ]] || echo "$row"
  done
}

can_install() {
  [[ ${WHORL_INSTALL:-yes} != no ]] && has apt-get || return 1
  ((EUID != 0)) || return 0
  has sudo || return 1
  # Asks for a password only where it is likely to work, which on a cluster it is not.
  if [[ -t 0 && " $(id -Gn) " =~ \ (sudo|admin)\  ]]; then return 0; fi
  sudo -n true 2>/dev/null
}

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@")
  if ((EUID == 0)); then "${command[@]}"; else sudo "${command[@]}"; fi
}

install_packages() {
  say "Installing with apt: $*"
  apt_get update || say "Some package lists could not be updated."
  apt_get install -y --no-install-recommends "$@" ||
    die "apt could not install these. Where it lacks a package, use environment.yml: see docs/guides/building.md."
}

name_missing() {
  local package what
  echo "./run: these are missing:" >&2
  while read -r package what; do
    printf '  %-16s (Debian and Ubuntu: %s)\n' "$what" "$package" >&2
  done <<<"$1"
  if ! has cmake || ! has ninja || ! has_program "${CXX:-c++}"; then
    echo "Libraries from modules or conda can only be seen once there are a compiler, cmake and ninja." >&2
  fi
  die "Install them, load modules that provide them, or run: conda env create -f environment.yml && conda activate whorl"
}

# need GROUP...
need() {
  local missing packages
  # A build can do without the libraries of some file formats, but its tests cannot.
  if [[ " $* " == *" test "* ]] || { [[ " $* " == *" build "* ]] && can_install; }; then set -- "$@" formats; fi
  missing=$(missing_programs "$@" && missing_libraries "$@")
  if [[ -z $missing ]]; then
    # Only a convenience, so its absence stops nothing.
    if [[ " $* " == *" test "* ]] && ! has ccache && can_install; then install_packages ccache; fi
    return 0
  fi
  can_install || name_missing "$missing"

  mapfile -t packages < <(cut -d ' ' -f 1 <<<"$missing")
  if ! has ccache; then packages+=(ccache); fi
  install_packages "${packages[@]}"
}

# Outside the checkout, so that fresh clones share it.
readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/whorl

# python_tools FILE [PIP FLAG...]: prints the folder of a Python environment with the packages that the file pins.
python_tools() {
  local folder
  folder=$cache/tools-$({ python3 --version && cat "$1"; } | sha256sum | cut -c 1-12)
  if [[ ! -f $folder/complete ]]; then
    say "Installing into $folder: $(xargs <"$1")"
    python3 -m venv --clear "$folder" >&2 || return
    "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$@" >&2 || return
    touch "$folder/complete"
  fi
  echo "$folder"
}

# python_with MODULES REQUIREMENTS: prints python3 if it has the modules, and otherwise that of such an environment.
python_with() {
  local folder
  if python3 -c "import $1" 2>/dev/null; then
    command -v python3
  else
    folder=$(python_tools "$2") || return
    echo "$folder/bin/python"
  fi
}

# Prints the folder of CUTLASS's headers, which are all that the tests want of its package.
cutlass_headers() {
  local folder
  folder=$(python_tools scripts/cutlass.txt --no-deps) || return
  echo "$folder"/lib/python*/site-packages/cutlass_library/source/include
}

# PyTorch's wheels are gigabytes, so only WHORL_INSTALL=all fetches them.
python_with_torch() {
  local modules=h5py,safetensors,torch,xxhash
  [[ ${WHORL_INSTALL:-yes} == all ]] || python3 -c "import $modules" 2>/dev/null || return
  python_with "$modules" apps/examples/requirements.txt
}
