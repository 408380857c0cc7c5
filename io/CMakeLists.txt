file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(select/rows.cpp PROPERTIES COMPILE_DEFINITIONS ${WHORL_SIMD_TARGETS})
whorl_layer(io SOURCES ${sources}
            LIBRARIES Asio::asio Deflate::deflate HDF5::HDF5 hwy::hwy LZF::lzf nlohmann_json::nlohmann_json PNG::PNG
                      Threads::Threads)
