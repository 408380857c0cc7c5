whorl_test(kernels SOURCES cases.cpp check.cpp shapes_test.cpp table_test.cpp variants_test.cpp LIBRARIES hwy::hwy)
