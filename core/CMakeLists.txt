file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/cuda_[a-z]+\\.cpp$")
if(WHORL_SANITIZE) # the tests draw all their operands from it
  set_source_files_properties(random.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()
whorl_layer(core
  SOURCES ${sources}
  CUDA backend/cuda_backend.cpp backend/cuda_libraries.cpp
  WITHOUT_CUDA backend/cuda_absent.cpp
  LIBRARIES OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
