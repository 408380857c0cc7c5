# The program on files from an independent writer. The CUDA code plays no part, so one tree is enough.
set(WHORL_TEST_PYTHON python3 CACHE STRING "A Python with the packages of tests/requirements.txt")
if(WHORL_CUDA_MODE STREQUAL "EMULATED" OR WHORL_SANITIZE)
  return()
endif()

add_test(NAME files COMMAND ${WHORL_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
                            --junitxml=${PROJECT_BINARY_DIR}/test-results/files.xml)
set_tests_properties(files PROPERTIES COST 200 TIMEOUT 1800 ENVIRONMENT
                     "${WHORL_TEST_ENVIRONMENT};WHORL=$<TARGET_FILE:whorl_program>;WHORL_LES=$<TARGET_FILE:whorl-les>;MPIEXEC=${MPIEXEC_EXECUTABLE}")
