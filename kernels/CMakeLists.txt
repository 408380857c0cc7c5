# An op is a folder: reference.cpp and cpu.cpp in every build, and its CUDA files where there is CUDA.
file(GLOB portable CONFIGURE_DEPENDS *.cpp tuning/*.cpp cpu/*.cpp cpu/bf16/*.cpp
     */op.cpp */reference.cpp */cpu*.cpp conv/cpu/*.cpp fused/composed.cpp)
file(GLOB cuda CONFIGURE_DEPENDS */*.cu */cudnn*.cpp */cublas.cpp conv/tensor_core/*.cu)

if(WHORL_SANITIZE) # the tests spend most of their time in these two references
  set_source_files_properties(conv/reference.cpp upsample/reference.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()
whorl_layer(kernels SOURCES ${portable} CUDA ${cuda} LIBRARIES hwy::hwy OpenMP::OpenMP_CXX)
target_compile_definitions(whorl_kernels PRIVATE ${WHORL_SIMD_TARGETS})
