# The examples of users' own models, beside their twins in PyTorch: on the CPU, and in the emulator.
if(WHORL_SANITIZE)
  return()
endif()

add_test(NAME examples COMMAND ${WHORL_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
                               --junitxml=${PROJECT_BINARY_DIR}/test-results/examples.xml)
set(environment ${WHORL_TEST_ENVIRONMENT} WHORL=$<TARGET_FILE:whorl_program> MPIEXEC=${MPIEXEC_EXECUTABLE}
                WHORL_CUDA=${WHORL_CUDA_MODE} WHORL_TORCH_PYTHON=${WHORL_TEST_TORCH_PYTHON})
set_tests_properties(examples PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
