# FFTW is under the GPL, so it is linked here and never into libwhorl.
find_package(FFTW REQUIRED)
find_package(Hiredis REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(whorl_les STATIC ${sources})
target_link_libraries(whorl_les PUBLIC whorl fmt::fmt OpenMP::OpenMP_CXX
                      PRIVATE whorl_rl FFTW::fftw3 HDF5::HDF5 Hiredis::hiredis tomlplusplus::tomlplusplus)
set_source_files_properties(parameters.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(whorl-les main.cpp)
target_link_libraries(whorl-les PRIVATE whorl_les CLI11::CLI11)
target_compile_definitions(whorl-les PRIVATE WHORL_VERSION="${PROJECT_VERSION}")
target_compile_options(whorl-les PRIVATE -O0) # only flags and progress
whorl_unity_build(whorl_les)
