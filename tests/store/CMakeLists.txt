whorl_test(store SOURCES online_test.cpp requests_test.cpp store_test.cpp)
