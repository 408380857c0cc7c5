# For projects that use Whorl, whether installed or as a sub-project. See docs/guides/installing.md.

# whorl_add_kernels(TARGET FILE.cu...)
# Adds CUDA files to a target, compiled as Whorl's own were: by nvcc, or as C++ against the emulator. If Whorl has no
# CUDA they are C++ with WHORL_CPU_ONLY defined. A macro, since a function cannot enable a language.
macro(whorl_add_kernels target)
  get_target_property(_whorl_cuda whorl::whorl WHORL_CUDA)
  target_sources(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE whorl::whorl)
  if(_whorl_cuda STREQUAL "ON")
    get_target_property(_whorl_cuda_major whorl::whorl WHORL_CUDA_MAJOR)
    find_package(CUDAToolkit ${_whorl_cuda_major} EXACT QUIET)
    if(NOT CUDAToolkit_FOUND)
      message(WARNING "Whorl was built with CUDA ${_whorl_cuda_major}, whose toolkit was not found (put nvcc on PATH). "
                      "${target} gets only its kernels for the CPU.")
      set(_whorl_cuda OFF)
    endif()
  endif()

  if(_whorl_cuda STREQUAL "ON")
    get_target_property(_whorl_architectures whorl::whorl WHORL_CUDA_ARCHITECTURES)
    _whorl_enable_cuda(${_whorl_architectures})
    _whorl_compile_with_nvcc(${target} ${ARGN})
  elseif(_whorl_cuda STREQUAL "EMULATED")
    _whorl_compile_for_emulator(${target} ${ARGN})
  else()
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_DEFINITIONS WHORL_CPU_ONLY)
  endif()
endmacro()

# The arguments are the default architectures.
macro(_whorl_enable_cuda)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})
  endif()
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES ${ARGN})
  endif()
  if(NOT CMAKE_CUDA_COMPILER_LOADED)
    enable_language(CUDA)
  endif()

  # CMake before 3.25.2 does not know nvcc's flag for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endmacro()

function(_whorl_compile_with_nvcc target)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA COMPILE_OPTIONS --expt-relaxed-constexpr)
  # One runtime, shared with Whorl, so that both mean the same by the current GPU and the last error.
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Shared)
  target_link_libraries(${target} PRIVATE CUDA::cudart)

  # The target may be older than the language.
  get_target_property(architectures ${target} CUDA_ARCHITECTURES)
  if(NOT architectures)
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
  endif()
endfunction()

function(_whorl_compile_for_emulator target)
  # Only the headers: the emulator needs no nvcc.
  find_program(nvcc nvcc NO_CACHE)
  cmake_path(GET nvcc PARENT_PATH beside_nvcc)
  find_path(WHORL_CUDA_INCLUDE_DIR cuda_runtime.h REQUIRED PATH_SUFFIXES include
            HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH ${beside_nvcc}/..
            PATHS /usr/local/cuda)
  target_include_directories(${target} SYSTEM PRIVATE ${WHORL_CUDA_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE whorl::emulator)
  _whorl_compile_as_cxx(whorl/emulator/device.h ${ARGN})
endfunction()

# With a header in front that stands in for nvcc.
function(_whorl_compile_as_cxx prelude)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
                              "-Wno-unknown-pragmas;-fno-strict-aliasing;-include;${prelude}")
endfunction()

# Defines whorl::fortran if Fortran is enabled. Compilers cannot read each other's modules, so each project builds its own.
function(_whorl_define_fortran_module source)
  if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET whorl_fortran)
    set(modules ${CMAKE_CURRENT_BINARY_DIR}/whorl_modules)
    add_library(whorl_fortran STATIC EXCLUDE_FROM_ALL ${source})
    add_library(whorl::fortran ALIAS whorl_fortran)
    set_target_properties(whorl_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${modules} POSITION_INDEPENDENT_CODE ON)
    target_include_directories(whorl_fortran PUBLIC ${modules})
    target_link_libraries(whorl_fortran PUBLIC whorl::whorl)
  endif()
endfunction()
