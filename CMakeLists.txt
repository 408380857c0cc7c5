cmake_minimum_required(VERSION 3.22)
project(whorl VERSION 0.1.0 LANGUAGES C CXX)

set(WHORL_CUDA AUTO CACHE STRING "AUTO, ON, OFF, or EMULATED to run the CUDA code on the CPU")
option(WHORL_TESTS "Build the tests" OFF)
option(WHORL_BENCH "Build the kernel benchmarks, as the tests also do" OFF)
option(WHORL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Layers.cmake)

if(WHORL_CUDA_MODE STREQUAL "EMULATED")
  add_subdirectory(tests/emulator)
endif()
foreach(layer IN LISTS WHORL_LAYERS)
  add_subdirectory(${layer})
endforeach()
add_subdirectory(apps)

if(WHORL_BENCH OR WHORL_TESTS)
  add_subdirectory(bench)
endif()

if(WHORL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
