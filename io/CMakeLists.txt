whorl_layer(io
  SOURCES array_reader.cpp atomic_file.cpp axes.cpp canvas.cpp catalog.cpp dataset.cpp field_file.cpp field_reader.cpp
          fields.cpp gpu_feed.cpp hdf5_access.cpp host_feed.cpp input_file.cpp loader.cpp normalization.cpp paths.cpp picture.cpp safetensors.cpp
          statistics.cpp xdmf.cpp
  LIBRARIES HDF5::HDF5 nlohmann_json::nlohmann_json PNG::PNG Threads::Threads)
