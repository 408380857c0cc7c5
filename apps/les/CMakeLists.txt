# FFTW is under the GPL, so it is linked here and never into libwhorl.
find_package(FFTW REQUIRED)

add_library(whorl_les STATIC fourier.cpp initial.cpp simulation.cpp snapshot_file.cpp solver.cpp spectrum.cpp)
target_link_libraries(whorl_les PUBLIC whorl fmt::fmt OpenMP::OpenMP_CXX PRIVATE FFTW::fftw3 HDF5::HDF5)

add_executable(whorl-les main.cpp)
target_link_libraries(whorl-les PRIVATE whorl_les CLI11::CLI11)
target_compile_options(whorl-les PRIVATE -O0) # only flags and progress
