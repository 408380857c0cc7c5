whorl_test(io
  SOURCES dataset_errors_test.cpp dataset_test.cpp files_test.cpp loader_test.cpp picture_test.cpp safetensors_test.cpp
  LIBRARIES HDF5::HDF5 PNG::PNG)
