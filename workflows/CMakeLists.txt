file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
whorl_layer(workflows SOURCES ${sources}
            LIBRARIES HDF5::HDF5 MPI::MPI_CXX nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
target_compile_definitions(whorl_workflows PRIVATE WHORL_VERSION="${PROJECT_VERSION}")
target_compile_options(whorl_workflows PRIVATE -O1) # the arithmetic is done in the layers below
