# A project that fetches Whorl, and chooses no build type, standard or flags.
cmake_minimum_required(VERSION 3.22)
project(parent LANGUAGES C CXX)
enable_testing()

# ccache knows the objects by their paths from build/release, so Whorl's compilers run in a folder of that name.
include(FetchContent)
FetchContent_Declare(whorl GIT_REPOSITORY ${URL} GIT_TAG main SOURCE_DIR ${CLONE} BINARY_DIR ${CLONE}/build/release
                     PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build/release) # cloning removes it
set(own_launcher ${CMAKE_CXX_COMPILER_LAUNCHER})
set(CMAKE_CXX_COMPILER_LAUNCHER env --chdir ${CLONE}/build/release CCACHE_BASEDIR=${CLONE} ccache)
FetchContent_MakeAvailable(whorl)
set(CMAKE_CXX_COMPILER_LAUNCHER ${own_launcher})

add_executable(custom_loss ${whorl_SOURCE_DIR}/apps/examples/custom_loss.cpp)
target_link_libraries(custom_loss PRIVATE whorl::whorl)

add_executable(custom_op)
whorl_add_kernels(custom_op ${whorl_SOURCE_DIR}/apps/examples/custom_op.cu)
