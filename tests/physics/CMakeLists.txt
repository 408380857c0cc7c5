whorl_test(physics SOURCES pod_test.cpp statistics_test.cpp)
