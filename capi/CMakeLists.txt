file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/whorl/capi SYMBOLIC)

whorl_layer(capi
  SOURCES array.cpp converter.cpp given_conditions.cpp model.cpp thread_state_guard.cpp transfer.cpp whorl_c.cpp
  CUDA gpu.cu
  WITHOUT_CUDA gpu_absent.cpp
  LIBRARIES OpenMP::OpenMP_CXX)

_whorl_define_fortran_module(${CMAKE_CURRENT_SOURCE_DIR}/whorl.f90)
if(TARGET whorl_fortran AND PROJECT_IS_TOP_LEVEL)
  target_compile_options(whorl_fortran PUBLIC "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-Wextra>")
endif()
