# Whorl as other projects get it: installed, packed and fetched.
set(WHORL_TEST_TORCH_PYTHON "" CACHE STRING "A Python with the packages of apps/examples/requirements.txt")
if(WHORL_SANITIZE OR NOT WHORL_INSTALL_RULES)
  return()
endif()

set(parts custom_op)
if(NOT WHORL_CUDA_MODE STREQUAL "EMULATED")
  list(APPEND parts install examples released pytorch packages)
else()
  list(APPEND parts gpu_pack)
endif()
# It takes its objects from ccache, and nvcc's are there only with the flags of a tree that has tests.
if(NOT WHORL_CUDA_MODE STREQUAL "ON")
  list(APPEND parts subproject)
endif()
list(TRANSFORM parts REPLACE ".+" ${CMAKE_CURRENT_SOURCE_DIR}/test_\\0.py)

set(environment ${WHORL_TEST_ENVIRONMENT} WHORL_TREE=${PROJECT_BINARY_DIR} WHORL_CUDA=${WHORL_CUDA_MODE}
    WHORL_TORCH_PYTHON=${WHORL_TEST_TORCH_PYTHON} MPIEXEC=${MPIEXEC_EXECUTABLE} CC=${CMAKE_C_COMPILER}
    CXX=${CMAKE_CXX_COMPILER} WHORL_CUDNN=${CUDNN_LIBRARY} WHORL_CUDA_LIBRARIES=${CUDAToolkit_LIBRARY_DIR})
if(WHORL_CCACHE)
  execute_process(COMMAND ${WHORL_CCACHE} --get-config cache_dir OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND environment CCACHE_DIR=${folder}) # or it would follow the tests' XDG_CACHE_HOME
endif()

add_test(NAME package COMMAND ${WHORL_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${parts}
                              --junitxml=${PROJECT_BINARY_DIR}/test-results/package.xml)
set_tests_properties(package PROPERTIES COST 200 TIMEOUT 1800 ENVIRONMENT "${environment}")
