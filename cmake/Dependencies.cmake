# The libraries that every build needs. `./run build` installs them.

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
set(MPI_CXX_SKIP_MPICXX ON)

find_package(Asio REQUIRED)
find_package(Deflate REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(hwy REQUIRED)
find_package(ISAL REQUIRED)
find_package(LZF REQUIRED)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PNG REQUIRED)
find_package(Protozero REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(XxHash REQUIRED)
# These serve only some file formats.
find_package(Blosc)
find_package(NetCDF)
find_package(Zstd)
if(WHORL_PROGRAMS)
  find_package(CLI11 REQUIRED)
endif()

# Register blocks are arrays of vectors, which rules out the targets whose vectors have no fixed size.
# SSSE3 and AVX3_DL would add compile time for processors that the neighbouring targets already serve.
set(left_out "HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
if(WHORL_SANITIZE)
  string(APPEND left_out "|HWY_SSE4|HWY_AVX3") # the same source, which the other trees test at those widths
endif()
# All files that dispatch must agree on this, since they share Highway's inline code that picks a target.
set(WHORL_SIMD_TARGETS "HWY_DISABLED_TARGETS=(${left_out})")
