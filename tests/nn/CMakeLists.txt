add_library(whorl_test_expected STATIC expected.cpp)
target_link_libraries(whorl_test_expected PUBLIC whorl_test_support)

whorl_test(nn SOURCES cae_test.cpp errors_test.cpp fit_folder_test.cpp flow_loss_test.cpp fusion_test.cpp
                      general_ops_test.cpp gradient_check_test.cpp models_test.cpp objectives_test.cpp
                      optimizer_test.cpp precision_test.cpp tiles_test.cpp
           LIBRARIES whorl_test_expected)

# Under the sanitizers, three ranks take a minute and run no line that two do not.
set(ranks 1 2 3)
if(WHORL_SANITIZE)
  set(ranks 2)
  set_source_files_properties(steady_step_test.cpp PROPERTIES COMPILE_DEFINITIONS WHORL_SANITIZED)
endif()
whorl_test(training SLOW SOURCES capture_test.cpp noise_test.cpp own_loss_test.cpp pytorch_test.cpp
                                 steady_step_test.cpp step_precision_test.cpp
           LIBRARIES whorl_test_expected whorl_test_ranks RANKS ${ranks})

# One rank is what these are compared with.
set(ranks 2 3 5)
if(WHORL_CUDA_MODE STREQUAL "EMULATED")
  set(ranks 2)
endif()
whorl_test(spreading SOURCES spreading_test.cpp LIBRARIES whorl_test_ranks RANKS ${ranks})
