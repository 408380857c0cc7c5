file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(whorl_program ${sources})
set_target_properties(whorl_program PROPERTIES OUTPUT_NAME whorl)
target_link_libraries(whorl_program PRIVATE whorl whorl_rl_subcommand CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                      tomlplusplus::tomlplusplus HDF5::HDF5 MPI::MPI_CXX)
add_dependencies(whorl_program whorl-guard)
target_compile_definitions(whorl_program PRIVATE WHORL_VERSION="${PROJECT_VERSION}")

target_compile_options(whorl_program PRIVATE -O0) # the work is done in the library
whorl_unity_build(whorl_program)
