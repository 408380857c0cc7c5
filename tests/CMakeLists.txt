find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# whorl_test(NAME SOURCES ... [LIBRARIES ...] [RANKS ...])
# One GoogleTest program. With RANKS, it runs under mpirun once for each count.
function(whorl_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES;RANKS" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE whorl_test_support ${ARG_LIBRARIES})
  whorl_emulate_kernels(${ARG_SOURCES})
  if(NOT ARG_RANKS)
    target_link_libraries(${name}_test PRIVATE GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
  foreach(ranks IN LISTS ARG_RANKS)
    add_test(NAME ${name}_on_${ranks}_ranks
             COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${name}_test>)
  endforeach()
endfunction()

if(NOT WHORL_SANITIZE)
  add_compile_options(-O1) # tests take longer to optimise than to run
endif()

add_subdirectory(support)
add_subdirectory(core)
if(WHORL_CUDA_MODE STREQUAL "EMULATED")
  add_subdirectory(emulator/tests)
endif()
