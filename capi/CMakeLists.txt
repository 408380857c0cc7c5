file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/whorl/capi SYMBOLIC)

whorl_layer(capi
  SOURCES array.cpp converter.cpp guest.cpp model.cpp transfer.cpp whorl_c.cpp
  CUDA gpu.cu
  WITHOUT_CUDA gpu_absent.cpp
  LIBRARIES OpenMP::OpenMP_CXX)

if(CMAKE_Fortran_COMPILER_LOADED)
  add_library(whorl_fortran STATIC whorl.f90)
  set_target_properties(whorl_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules)
  target_include_directories(whorl_fortran PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/modules)
  target_compile_options(whorl_fortran PUBLIC "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-Wextra>")
  target_link_libraries(whorl_fortran PUBLIC whorl)
endif()
