find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS support/environment.txt)
file(STRINGS support/environment.txt WHORL_TEST_ENVIRONMENT REGEX "^[A-Z]")
list(APPEND WHORL_TEST_ENVIRONMENT
     UBSAN_OPTIONS=print_stacktrace=1 XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-results/cache)

# Open MPI's own leaks can be told from ours only with the slow unwinder, since it keeps no frame pointers.
set(WHORL_MPI_LEAKS
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.supp:print_suppressions=0:fast_unwind_on_malloc=0)

# whorl_test(NAME SOURCES ... [LIBRARIES ...] [RANKS ...] [STARTS_MPI] [SLOW])
# One GoogleTest program. With RANKS, it runs under mpirun once for each count. Without, say STARTS_MPI if it or a
# program that it runs initialises MPI. SLOW tests start first, so that none is left to run alone at the end.
function(whorl_test name)
  cmake_parse_arguments(ARG "STARTS_MPI;SLOW" "" "SOURCES;LIBRARIES;RANKS" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE whorl_test_support ${ARG_LIBRARIES})
  whorl_finish_sources(${name}_test)

  # `./run test` counts the cases in these reports. Only rank 0 writes one.
  set(program $<TARGET_FILE:${name}_test>)
  set(report --gtest_output=xml:${PROJECT_BINARY_DIR}/test-results)
  if(NOT ARG_RANKS)
    target_link_libraries(${name}_test PRIVATE GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${program} ${report}/${name}.xml)
    set(tests ${name})
  endif()
  foreach(ranks IN LISTS ARG_RANKS)
    set(test ${name}_on_${ranks}_ranks)
    set(command ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 1 ${program} ${report}/${test}.xml)
    if(ranks GREATER 1)
      math(EXPR others "${ranks} - 1")
      list(APPEND command : ${MPIEXEC_NUMPROC_FLAG} ${others} ${program})
    endif()
    add_test(NAME ${test} COMMAND ${command})
    list(APPEND tests ${test})
  endforeach()

  set(environment ${WHORL_TEST_ENVIRONMENT})
  if(ARG_RANKS OR ARG_STARTS_MPI)
    list(APPEND environment ${WHORL_MPI_LEAKS})
  endif()
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
  if(ARG_SLOW)
    set_tests_properties(${tests} PROPERTIES COST 100)
  endif()
endfunction()

add_compile_options(-O0) # tests take longer to optimise than to run

if(WHORL_CUDA_MODE STREQUAL "EMULATED")
  add_subdirectory(emulator)
endif()

# The sanitizers are there for the code under test. Without them, all trees share the other tests' objects.
get_directory_property(options COMPILE_OPTIONS)
list(REMOVE_ITEM options ${WHORL_SANITIZER_FLAGS} "")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")


set(folders support core kernels io store dist nn capi rl apps files examples package python labs)
# These run no CUDA code, so an emulated tree without sanitizers would repeat the release tree's results.
if(WHORL_SANITIZE OR NOT WHORL_CUDA_MODE STREQUAL "EMULATED")
  list(APPEND folders les physics codec)
endif()
if(NOT WHORL_SANITIZE AND NOT WHORL_CUDA_MODE STREQUAL "EMULATED")
  list(APPEND folders structure) # it only reads the sources
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
