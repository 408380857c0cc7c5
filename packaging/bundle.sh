#!/usr/bin/env bash
# Adds to an installed Whorl the shared libraries that it loads, Open MPI's launcher, and their licences.
# `cmake --install TREE --component bundle` runs this.
#
#   bundle.sh PREFIX PROGRAMS LIBRARIES LICENCES MPIEXEC FILE...
#
# The three folders are relative to PREFIX. Each FILE is a program or library in the build tree.
set -euo pipefail

# shellcheck source=packaging/licences.sh
source "${BASH_SOURCE[0]%/*}/licences.sh"
readonly templates=${BASH_SOURCE[0]%/*}/open-mpi
readonly programs=$1/$2 libraries=$1/$3 licences=$1/$4 mpiexec=$5
shift 5

# The C library belongs to the host's loader. NVIDIA's are either large or tied to the host's driver.
left_out='^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv|cuda|cudart|cudnn|cublas.*|nccl|nvidia.*))\.so'
# A fabric's plugins work only with the drivers of the site that has it.
readonly fabrics='ucx|uct|ofi|openib|psm|usnic'

declare -A origin # of each file that has been carried

# carry FILE COPY: copies a program or library, and all that it needs.
carry() {
  [[ -z ${origin[$2]:-} ]] || return 0
  origin[$2]=$(realpath "$1")
  install -D "$1" "$2"
  # A search path serves only the file that has it, so each needs its own.
  patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to "${2%/*}" "$libraries")" "$2"
  carry_needs_of "$1"
}

carry_needs_of() {
  local found needed name path
  found=$(ldd "$1")
  needed=$(patchelf --print-needed "$1")
  for name in $needed; do
    if [[ $name =~ $left_out || $name == libwhorl* ]]; then continue; fi
    path=${found#*$'\t'"$name => "}
    path=${path%% (0x*}
    if [[ ! -f $path ]]; then
      echo "bundle.sh: $1 needs $name, which was not found. Load the modules that it was built with." >&2
      exit 1
    fi
    carry "$path" "$libraries/$name"
  done
}

# carry_plugins FROM TO
carry_plugins() {
  local plugin
  for plugin in "$1"/*mca_*.so; do
    if [[ -f $plugin && ! ${plugin##*/} =~ $fabrics ]]; then carry "$plugin" "$2/${plugin##*/}"; fi
  done
}

open_mpi_folder() {
  "$(dirname "$launcher")/ompi_info" --path "$1" --parsable | sed -n "s/^path:$1://p"
}

carry_open_mpi() {
  local home=$libraries/open-mpi launchers=(mpirun mpiexec orted) pmix name
  for name in "${launchers[@]}"; do
    if [[ (-e $programs/$name || -L $programs/$name) && ! $programs/$name -ef $home/start.sh ]]; then
      echo "bundle.sh: $programs/$name is another MPI's, and would be replaced. Give Whorl a prefix of its own." >&2
      exit 1
    fi
  done
  carry "$launcher" "$home/bin/mpirun"
  carry "$(dirname "$launcher")/orted" "$home/bin/orted"
  carry_plugins "$(open_mpi_folder pkglibdir)" "$home/plugins"
  install -D -m 644 -t "$home/help" "$(open_mpi_folder pkgdatadir)"/help-*.txt
  pmix=${origin[$libraries/libpmix.so.2]:-}
  if [[ -n $pmix ]]; then carry_plugins "${pmix%/*}/pmix" "$home/pmix"; fi

  install -m 644 "$templates/environment.sh" "$home"
  install "$templates/start.sh" "$home"
  mkdir -p "$programs"
  for name in "${launchers[@]}"; do
    ln --symbolic --relative --force "$home/start.sh" "$programs/$name"
  done
}

if ! command -v patchelf >/dev/null; then
  echo "bundle.sh: patchelf is missing. './run package' installs it." >&2
  exit 1
fi
mkdir -p "$libraries"

launcher=$(realpath --quiet "$mpiexec" || true)
if [[ $launcher == */orterun ]]; then
  carry_open_mpi
else
  echo "bundle.sh: only Open MPI 4 can be carried, and '$mpiexec' is another's. The host must have that MPI." >&2
  left_out+='|^libmpi'
fi
for file in "$@"; do carry_needs_of "$file"; done
carry_licences "$licences" "${origin[@]}"
