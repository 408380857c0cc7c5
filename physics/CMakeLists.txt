file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Eigen's loops are minutes to compile under the sanitizers, and these files hold little else.
set_source_files_properties(fourier.cpp linear_algebra.cpp PROPERTIES COMPILE_OPTIONS "-O2;-g0;-fno-sanitize=all")
whorl_layer(physics SOURCES ${sources} LIBRARIES Eigen3::Eigen)

