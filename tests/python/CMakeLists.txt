# The Python package: as a wheel in the release tree, and with arrays on the GPU in the emulated one.
set(WHORL_TEST_WHEEL_PYTHON "" CACHE STRING "A Python with the packages of tests/python/requirements.txt")
set(pytest -B -m pytest -q -p no:cacheprovider)
set(environment ${WHORL_TEST_ENVIRONMENT} WHORL_TORCH_PYTHON=${WHORL_TEST_TORCH_PYTHON} MPIEXEC=${MPIEXEC_EXECUTABLE}
    CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})
if(WHORL_CCACHE)
  execute_process(COMMAND ${WHORL_CCACHE} --get-config cache_dir OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND environment CCACHE_DIR=${folder}) # or it would follow the tests' XDG_CACHE_HOME
endif()

if(WHORL_CUDA_MODE STREQUAL "EMULATED" AND TARGET _core)
  add_test(NAME python_on_gpu COMMAND ${Python_EXECUTABLE} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_gpu.py
                                      --junitxml=${PROJECT_BINARY_DIR}/test-results/python_on_gpu.xml)
  set_tests_properties(python_on_gpu PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment};WHORL_CORE=$<TARGET_FILE:_core>")
elseif(WHORL_TEST_WHEEL_PYTHON)
  add_test(NAME python COMMAND ${WHORL_TEST_WHEEL_PYTHON} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}
                               --ignore=${CMAKE_CURRENT_SOURCE_DIR}/test_gpu.py
                               --junitxml=${PROJECT_BINARY_DIR}/test-results/python.xml)
  set_tests_properties(python PROPERTIES COST 150 TIMEOUT 2400 ENVIRONMENT "${environment};WHORL=$<TARGET_FILE:whorl_program>")
endif()
