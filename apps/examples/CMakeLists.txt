# A project of its own, to copy and build on:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=/where/whorl/is/installed && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(whorl_examples LANGUAGES C CXX)

if(NOT TARGET whorl::whorl) # Whorl's own build has it already
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  endif()
  find_package(whorl 0.1 REQUIRED)
endif()

add_executable(workflow workflow.cpp)
target_link_libraries(workflow PRIVATE whorl::whorl)

add_executable(custom_trainer custom_trainer.cpp)
target_link_libraries(custom_trainer PRIVATE whorl::whorl)

add_executable(custom_loss custom_loss.cpp)
target_link_libraries(custom_loss PRIVATE whorl::whorl)

foreach(example IN ITEMS adversarial film)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE whorl::whorl)
endforeach()

# These register a model, and then have all the commands of `whorl`.
foreach(example IN ITEMS transformer vae)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE whorl::cli)
endforeach()

add_executable(custom_op)
whorl_add_kernels(custom_op custom_op.cu)

find_package(MPI COMPONENTS C)
if(MPI_C_FOUND)
  add_executable(in_situ_c in_situ.c)
  set_target_properties(in_situ_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(in_situ_c PRIVATE -Wall -Wextra -pedantic-errors)
  target_link_libraries(in_situ_c PRIVATE whorl::whorl MPI::MPI_C m)
endif()

if(TARGET whorl::fortran)
  add_executable(in_situ_fortran in_situ.f90)
  target_link_libraries(in_situ_fortran PRIVATE whorl::fortran)
endif()
