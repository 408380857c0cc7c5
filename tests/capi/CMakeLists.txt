whorl_test(capi SOURCES agreement_test.cpp conditions_test.cpp errors_test.cpp own_model_test.cpp periodic_test.cpp
           side_effects_test.cpp solver.cpp
           LIBRARIES whorl_test_program MPI::MPI_CXX OpenMP::OpenMP_CXX)
add_dependencies(capi_test in_situ_c)

if(TARGET whorl_fortran)
  add_executable(fortran_solver fortran_solver.f90)
  target_link_libraries(fortran_solver PRIVATE whorl_fortran)
  target_compile_options(fortran_solver PRIVATE "$<$<Fortran_COMPILER_ID:GNU>:-fcheck=bounds;-ffpe-trap=invalid,zero,overflow>")
  target_sources(capi_test PRIVATE fortran_test.cpp)
  add_dependencies(capi_test fortran_solver in_situ_fortran)
endif()
