add_library(whorl_test_expected STATIC expected.cpp)
target_link_libraries(whorl_test_expected PUBLIC whorl_test_support)

whorl_test(nn SOURCES models_test.cpp)
whorl_test(pytorch SOURCES pytorch_test.cpp LIBRARIES whorl_test_expected whorl_test_ranks RANKS 1 2 3)
