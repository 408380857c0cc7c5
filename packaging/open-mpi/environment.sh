# shellcheck shell=bash
# Tells the Open MPI in this folder where it now is. Its mpirun reads this. Before srun, source it yourself.

OPAL_PREFIX=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
export OPAL_PREFIX OPAL_PKGDATADIR=$OPAL_PREFIX/help OPAL_SYSCONFDIR=$OPAL_PREFIX
export OMPI_MCA_mca_base_component_path=$OPAL_PREFIX/plugins PMIX_MCA_mca_base_component_path=$OPAL_PREFIX/pmix
export HWLOC_PLUGINS_PATH=$OPAL_PREFIX/none # the host's may be for another version
