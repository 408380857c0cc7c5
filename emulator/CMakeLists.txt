# Stands in for the CUDA runtime, NCCL, cuBLAS and cuDNN's engines at link time. See docs/internals/emulator.md.
find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(whorl_emulator SHARED
  control.cpp fiber.cpp graphs.cpp instructions.cpp memory.cpp runtime.cpp shared_memory.cpp streams.cpp threads.cpp
  exchange.cpp nccl.cpp nccl_setup.cpp
  convolution.cpp cublas.cpp cudnn.cpp cudnn_engines.cpp)
target_include_directories(whorl_emulator SYSTEM
                           PUBLIC "$<BUILD_INTERFACE:${CUDAToolkit_INCLUDE_DIRS};${CUDNN_INCLUDE_DIR};${NCCL_INCLUDE_DIR}>")
add_library(whorl::emulator ALIAS whorl_emulator)
target_compile_options(whorl_emulator PRIVATE -fno-semantic-interposition)
target_link_libraries(whorl_emulator PRIVATE whorl_headers Boost::context MPI::MPI_CXX Threads::Threads ${CMAKE_DL_LIBS})

set_source_files_properties(cudnn.cpp PROPERTIES COMPILE_DEFINITIONS WHORL_CUDNN_LIBRARY="${CUDNN_LIBRARY}")
# Most of an emulated step is spent here, on operands whose bounds have already been checked.
set_source_files_properties(convolution.cpp threads.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")
set_source_files_properties(fiber.cpp instructions.cpp PROPERTIES COMPILE_OPTIONS -O3)
whorl_unity_build(whorl_emulator)
