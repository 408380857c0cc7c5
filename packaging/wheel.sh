#!/usr/bin/env bash
# Makes a wheel that carries the libraries that it loads, with their licences.
#
#   wheel.sh PYTHON FOLDER [PIP FLAG...]
#
# PYTHON has the packages of packaging/requirements.txt, and is the version that the wheel is for.
set -euo pipefail
# shellcheck source=packaging/licences.sh
source "${BASH_SOURCE[0]%/*}/licences.sh"
readonly python=$1 out=$2 root=${BASH_SOURCE[0]%/*}/..
# As the other trees call them, so that ccache has the objects.
export CC=${CC:-cc} CXX=${CXX:-c++}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps -w "$work/plain" "${@:3}" "$root"
# auditwheel renames the copies, so they never meet the HDF5, OpenMP or MPI of another package.
"$python" -m auditwheel repair --wheel-dir "$work/repaired" "$work"/plain/*.whl 2>"$work/log" || {
  cat "$work/log" >&2
  exit 1
}
for kind in plain repaired; do "$python" -m wheel unpack --dest "$work/$kind" "$work/$kind"/*.whl >/dev/null; done

carried=()
while read -r name _ path _; do
  if compgen -G "$work/repaired/*/whorl.libs/${name%%.*}-*" >/dev/null; then carried+=("$(realpath "$path")"); fi
done < <(ldd "$work"/plain/*/whorl/lib/libwhorl_cli.so* | grep -v libcudart)
carry_licences "$(echo "$work"/repaired/*/*.dist-info)/licenses/carried" "${carried[@]}"

mkdir -p "$out"
"$python" -m wheel pack --dest-dir "$out" "$work"/repaired/*/
