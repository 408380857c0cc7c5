# Stands in for the CUDA runtime, NCCL, cuBLAS and cuDNN's engines at link time. See docs/emulator.md.
find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(whorl_emulator SHARED
  control.cpp exchange.cpp fiber.cpp memory.cpp nccl.cpp nccl_setup.cpp runtime.cpp shared_memory.cpp streams.cpp threads.cpp)
target_include_directories(whorl_emulator SYSTEM
                           PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})
target_compile_options(whorl_emulator PRIVATE -fno-semantic-interposition)
target_link_libraries(whorl_emulator PRIVATE whorl_headers Boost::context MPI::MPI_CXX Threads::Threads ${CMAKE_DL_LIBS})
