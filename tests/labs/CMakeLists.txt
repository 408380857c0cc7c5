# The labs, as a student runs them. The emulated tree grades all six; another tests only what is its own.
if(NOT TARGET whorl_labs)
  return()
elseif(WHORL_CUDA_MODE STREQUAL "EMULATED")
  set(parts host_labs kernel_labs grader students_copy)
elseif(WHORL_CUDA_MODE STREQUAL "ON")
  set(parts nvcc)
else()
  set(parts host_labs without_cuda)
endif()
list(TRANSFORM parts REPLACE ".+" ${CMAKE_CURRENT_SOURCE_DIR}/test_\\0.py)

add_custom_target(labs_under_test ALL)
add_dependencies(labs_under_test whorl_labs)

add_test(NAME labs COMMAND ${WHORL_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${parts}
                           --junitxml=${PROJECT_BINARY_DIR}/test-results/labs.xml)
set_tests_properties(labs PROPERTIES COST 200 TIMEOUT 1200 ENVIRONMENT
                     "${WHORL_TEST_ENVIRONMENT};WHORL_TREE=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")
