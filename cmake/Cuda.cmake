# Settles WHORL_CUDA_MODE (ON, OFF or EMULATED) and defines whorl_cuda, the target that CUDA code links.

set(WHORL_CUDA_MODE OFF)
if(WHORL_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  set(hints ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR} ENV CUDNN_ROOT ENV NCCL_ROOT ENV CONDA_PREFIX)
  find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${hints} PATH_SUFFIXES include)
  find_library(CUDNN_LIBRARY cudnn HINTS ${hints} PATH_SUFFIXES lib lib64)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${hints} PATH_SUFFIXES include)
  find_library(NCCL_LIBRARY nccl HINTS ${hints} PATH_SUFFIXES lib lib64)

  set(missing "")
  if(NOT CUDAToolkit_FOUND)
    list(APPEND missing "the CUDA Toolkit 12 or 13 (put nvcc on PATH)")
  endif()
  if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
    list(APPEND missing "cuDNN 9 (set CUDNN_ROOT)")
  endif()
  if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
    list(APPEND missing "NCCL (set NCCL_ROOT)")
  endif()
  list(JOIN missing ", " missing)

  if(missing AND WHORL_CUDA STREQUAL "AUTO")
    message(STATUS "Whorl: building for the CPU only. A CUDA build needs ${missing}")
  elseif(missing)
    message(FATAL_ERROR "WHORL_CUDA=${WHORL_CUDA} needs ${missing}")
  elseif(WHORL_CUDA STREQUAL "EMULATED")
    set(WHORL_CUDA_MODE EMULATED)
  else()
    set(WHORL_CUDA_MODE ON)
  endif()
endif()
set(WHORL_CUDA_MODE ${WHORL_CUDA_MODE} CACHE INTERNAL "How this tree builds the CUDA code")

if(NOT WHORL_CUDA_MODE)
  return()
endif()

add_library(whorl_cuda INTERFACE)
target_include_directories(whorl_cuda SYSTEM
                           INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})

if(WHORL_CUDA_MODE STREQUAL "EMULATED")
  target_link_libraries(whorl_cuda INTERFACE whorl_emulator)
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)

# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
target_compile_options(whorl_cuda INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
if(WHORL_TESTS)
  # A kernel that spills registers, for any architecture, fails the build.
  target_compile_options(whorl_cuda INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warning-as-error>)
endif()
# cuBLAS is loaded when first used, from beside the runtime.
target_link_libraries(whorl_cuda INTERFACE CUDA::cudart ${CUDNN_LIBRARY} ${NCCL_LIBRARY} ${CMAKE_DL_LIBS})
