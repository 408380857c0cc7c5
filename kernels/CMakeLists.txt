# An op is a folder: reference.cpp and cpu.cpp in every build, and its CUDA files where there is CUDA.
file(GLOB portable CONFIGURE_DEPENDS bricks/*.cpp cpu/*.cpp fused/composed.cpp */reference.cpp */cpu*.cpp)
file(GLOB cuda CONFIGURE_DEPENDS */*.cu */cudnn*.cpp */cublas.cpp)

whorl_layer(kernels SOURCES ceilings.cpp specimen.cpp table.cpp trace.cpp trial.cpp tuner.cpp ${portable} CUDA ${cuda}
            LIBRARIES hwy::hwy OpenMP::OpenMP_CXX)

# Register blocks are arrays of vectors, which rules out the targets whose vectors have no fixed size.
# SSSE3 and AVX3_DL would add compile time for processors that the neighbouring targets already serve.
set(left_out "HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
if(WHORL_SANITIZE)
  string(APPEND left_out "|HWY_SSE4|HWY_AVX3") # the same source, which the other trees test at those widths
endif()
target_compile_definitions(whorl_kernels PRIVATE "HWY_DISABLED_TARGETS=(${left_out})")
