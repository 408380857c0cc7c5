whorl_test(io
  SOURCES dataset_errors_test.cpp dataset_test.cpp files_test.cpp formats_test.cpp geometry_test.cpp gpu_collator_test.cpp loader_test.cpp mutation_test.cpp
          order_test.cpp picture_test.cpp safetensors_test.cpp stored_test.cpp
          changes_test.cpp writers_test.cpp
  LIBRARIES Deflate::deflate HDF5::HDF5 LZF::lzf PNG::PNG)
target_compile_definitions(io_test PRIVATE WHORL_STORED_FORMATS="${PROJECT_SOURCE_DIR}/tests/files/version_2_formats")
