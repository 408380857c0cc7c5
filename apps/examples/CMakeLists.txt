add_executable(custom_trainer custom_trainer.cpp)
target_link_libraries(custom_trainer PRIVATE whorl::whorl)

find_package(MPI REQUIRED COMPONENTS C)
add_executable(in_situ_c in_situ.c)
set_target_properties(in_situ_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(in_situ_c PRIVATE -Wall -Wextra -pedantic-errors)
target_link_libraries(in_situ_c PRIVATE whorl::whorl MPI::MPI_C m)

if(TARGET whorl_fortran)
  add_executable(in_situ_fortran in_situ.f90)
  target_link_libraries(in_situ_fortran PRIVATE whorl_fortran)
endif()
