whorl_test(codec SOURCES block_test.cpp matrix_test.cpp version_2_test.cpp LIBRARIES hwy::hwy)
target_compile_definitions(codec_test PRIVATE WHORL_STORED_CHANNELS="${CMAKE_CURRENT_SOURCE_DIR}/version_2"
                                              WHORL_STORED_BLOCKS="${CMAKE_CURRENT_SOURCE_DIR}/version_3")
