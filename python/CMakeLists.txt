# The extension module whorl._core. pip builds it through scikit-build-core, which packs what this installs.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR}/include/whorl/python SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE whorl fmt::fmt MPI::MPI_CXX)
target_compile_definitions(_core PRIVATE WHORL_VERSION="${PROJECT_VERSION}")
if(NOT SKBUILD)
  return()
endif()

# A wheel holds no links, so each library has one name. The last folders are those of NVIDIA's own wheels.
set_property(TARGET whorl whorl_cli PROPERTY VERSION)
set(nvidia cu${CUDAToolkit_VERSION_MAJOR} cublas cudnn nccl)
list(TRANSFORM nvidia REPLACE ".+" "$ORIGIN/../../nvidia/\\0/lib")
set_target_properties(whorl PROPERTIES INSTALL_RPATH "${nvidia};${WHORL_NVIDIA_FOLDERS}")
set_target_properties(whorl_cli whorl_program whorl-guard PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(whorl whorl_cli whorl_program _core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _core LIBRARY DESTINATION whorl)
install(TARGETS whorl whorl_cli whorl_program whorl-guard
        LIBRARY DESTINATION whorl/lib NAMELINK_SKIP RUNTIME DESTINATION whorl/bin)

# The name by which the host's own MPI is found.
list(GET MPI_CXX_LIBRARIES 0 mpi)
file(REAL_PATH ${mpi} mpi)
string(REGEX MATCH "[^/]+\\.so\\.[0-9]+" mpi ${mpi})
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/mpi.txt "${mpi}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mpi.txt DESTINATION whorl_command)
