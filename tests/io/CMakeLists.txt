whorl_test(io
  SOURCES dataset_errors_test.cpp dataset_test.cpp files_test.cpp geometry_test.cpp gpu_collator_test.cpp loader_test.cpp mutation_test.cpp
          order_test.cpp picture_test.cpp safetensors_test.cpp stored_test.cpp
          changes_test.cpp writers_test.cpp
  LIBRARIES Deflate::deflate HDF5::HDF5 LZF::lzf PNG::PNG)
