whorl_test(emulator SOURCES kernel_test.cu libraries_test.cpp runtime_test.cpp LIBRARIES whorl_emulator)
whorl_test(emulator_nccl SOURCES nccl_test.cpp LIBRARIES whorl_emulator MPI::MPI_CXX RANKS 2 3)

# To the checks against NVIDIA's own software, and those on a T4, the sanitizers would add only time.
if(WHORL_SANITIZE)
  return()
endif()

whorl_test(cudnn_plans SOURCES cudnn_plans_test.cpp LIBRARIES whorl_emulator)
foreach(name IN ITEMS cudnn_plans emulator)
  add_test(NAME ${name}_on_t4 COMMAND ${name}_test --gtest_filter=RealCudnn.*:Launch.*
                                      --gtest_output=xml:${PROJECT_BINARY_DIR}/test-results/${name}_on_t4.xml)
  set_tests_properties(${name}_on_t4 PROPERTIES ENVIRONMENT "${WHORL_TEST_ENVIRONMENT};WHORL_EMULATOR_MODEL=t4")
endforeach()

set(WHORL_TEST_CUTLASS "" CACHE PATH "CUTLASS's include folder, which ./run test fetches")
if(WHORL_TEST_CUTLASS)
  whorl_test(fragments SOURCES fragments_test.cu LIBRARIES whorl_emulator)
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl) # where CUDA 13 has <cuda/std/...>
  target_include_directories(fragments_test SYSTEM PRIVATE ${WHORL_TEST_CUTLASS} ${cccl})
else()
  message(STATUS "Whorl: the emulator's tensor-core layouts will NOT be checked. Set WHORL_TEST_CUTLASS.")
endif()
