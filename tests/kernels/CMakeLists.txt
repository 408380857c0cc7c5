add_library(whorl_kernel_cases OBJECT cases.cpp general_cases.cpp check.cpp)
target_link_libraries(whorl_kernel_cases PUBLIC whorl_test_support hwy::hwy OpenMP::OpenMP_CXX)
set_source_files_properties(bf16_stand_ins.cpp check.cpp PROPERTIES COMPILE_OPTIONS -O2)

whorl_test(kernels SLOW SOURCES bf16_stand_ins.cpp bf16_test.cpp implicit_gemm_test.cpp shapes_test.cpp table_test.cpp
                           thread_pool_test.cpp tuner_test.cpp variants_test.cpp
           LIBRARIES whorl_kernel_cases)

add_executable(check_variants check_variants.cpp)
target_link_libraries(check_variants PRIVATE whorl_kernel_cases nlohmann_json::nlohmann_json)
add_custom_target(gpu_check) # the programs of the usual parts of ./run gpu-check
add_dependencies(gpu_check check_variants whorl_program whorl-les)

# The run above shuffles the emulator's threads. Their order decides results but not addresses, so the other orders
# need no sanitizers.
if(WHORL_CUDA_MODE STREQUAL "EMULATED" AND NOT WHORL_SANITIZE)
  foreach(order forward reverse)
    set(test kernels_in_${order}_order)
    add_test(NAME ${test} COMMAND kernels_test --gtest_filter=GpuVariants.*
                                  --gtest_output=xml:${PROJECT_BINARY_DIR}/test-results/${test}.xml)
    set_tests_properties(${test} PROPERTIES ENVIRONMENT "${WHORL_TEST_ENVIRONMENT};WHORL_EMULATOR_ORDER=${order}")
  endforeach()
endif()
