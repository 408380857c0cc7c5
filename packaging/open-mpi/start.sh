#!/usr/bin/env bash
# Runs Open MPI's mpirun, or as orted its daemon, from wherever this folder has been moved.
set -euo pipefail

# shellcheck source=packaging/open-mpi/environment.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/environment.sh"
if [[ ${0##*/} == orted ]]; then exec "$OPAL_PREFIX/bin/orted" "$@"; fi

# Other hosts start their daemons through this script too.
export OMPI_MCA_orte_launch_agent=${OMPI_MCA_orte_launch_agent:-$(cd "$(dirname "$0")" && pwd)/orted}
# Without ssh it would refuse to start even on one host.
if ! command -v ssh >/dev/null; then export OMPI_MCA_plm=${OMPI_MCA_plm:-^rsh}; fi
exec "$OPAL_PREFIX/bin/mpirun" "$@"
