whorl_test(structure SOURCES includes_test.cpp)
