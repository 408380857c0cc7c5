# The command line is a library, so that a program with models of its own can hand over to it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(whorl_cli SHARED ${sources})
add_library(whorl::cli ALIAS whorl_cli)
set_target_properties(whorl_cli PROPERTIES EXPORT_NAME cli
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(whorl_cli PUBLIC whorl PRIVATE whorl_rl_subcommand CLI11::CLI11 fmt::fmt
                      nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus HDF5::HDF5 MPI::MPI_CXX)
target_compile_definitions(whorl_cli PRIVATE WHORL_VERSION="${PROJECT_VERSION}")
target_compile_options(whorl_cli PRIVATE -O0) # the work is done in libwhorl
whorl_unity_build(whorl_cli)

add_executable(whorl_program main.cpp)
set_target_properties(whorl_program PROPERTIES OUTPUT_NAME whorl)
target_link_libraries(whorl_program PRIVATE whorl::cli)
add_dependencies(whorl_program whorl-guard)
