whorl_test(core SOURCES autograd_test.cpp memory_test.cpp random_test.cpp shard_test.cpp)
