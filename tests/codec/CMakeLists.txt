whorl_test(codec SOURCES codec_test.cpp LIBRARIES hwy::hwy)
