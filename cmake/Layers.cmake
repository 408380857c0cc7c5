# libwhorl, put together from one object library a layer. It is shared because kernels enter their
# tables from static initialisers, which a linker would drop from an archive.

set(WHORL_LAYERS core kernels io dist physics nn codec workflows)

# Links give the flat folders the <whorl/...> prefix.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/whorl)
foreach(entry IN LISTS WHORL_LAYERS ITEMS apps bench emulator tests cli.h whorl.h)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${PROJECT_BINARY_DIR}/include/whorl/${entry} SYMBOLIC)
endforeach()

add_library(whorl_headers INTERFACE)
target_include_directories(whorl_headers INTERFACE ${PROJECT_BINARY_DIR}/include)

add_library(whorl SHARED)
add_library(whorl::whorl ALIAS whorl)
target_link_libraries(whorl PUBLIC $<BUILD_INTERFACE:whorl_headers>)
# Otherwise a program's unoptimised copies of inline functions would take the place of the library's own.
target_link_options(whorl PRIVATE LINKER:-Bsymbolic-functions)
# A project in C or Fortran has no C++ compiler of which to ask this.
target_compile_features(whorl INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
# Options are structs that grow, so a minor release keeps the source interface but not the binary one.
set_target_properties(whorl PROPERTIES
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      BUILD_RPATH "${WHORL_NVIDIA_FOLDERS}"
                      WHORL_CUDA ${WHORL_CUDA_MODE} WHORL_CUDA_MAJOR "${CUDAToolkit_VERSION_MAJOR}"
                      WHORL_CUDA_ARCHITECTURES "${WHORL_CUDA_ARCHITECTURES}"
                      EXPORT_PROPERTIES "WHORL_CUDA;WHORL_CUDA_MAJOR;WHORL_CUDA_ARCHITECTURES")

# whorl_finish_sources(TARGET)
# Joins a target's sources into units, and in an emulated build compiles its .cu files as C++ against the emulator.
function(whorl_finish_sources target)
  whorl_unity_build(${target})
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  if(WHORL_CUDA_MODE STREQUAL "EMULATED")
    _whorl_compile_as_cxx(${PROJECT_SOURCE_DIR}/emulator/device.h ${sources})
  endif()
endfunction()

# whorl_layer(NAME SOURCES ... [CUDA ...] [WITHOUT_CUDA ...] [LIBRARIES ...])
# Set any properties of single sources first.
function(whorl_layer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;CUDA;WITHOUT_CUDA;LIBRARIES" ${ARGN})
  set(targets whorl_${name})
  add_library(whorl_${name} OBJECT ${ARG_SOURCES})
  # The sources that depend on CUDA have their own target, so that the others compile alike in every tree and hit the cache.
  if(NOT WHORL_CUDA_MODE AND ARG_WITHOUT_CUDA)
    add_library(whorl_${name}_without_cuda OBJECT ${ARG_WITHOUT_CUDA})
    list(APPEND targets whorl_${name}_without_cuda)
  elseif(WHORL_CUDA_MODE AND ARG_CUDA)
    add_library(whorl_${name}_cuda OBJECT ${ARG_CUDA})
    target_link_libraries(whorl_${name}_cuda PRIVATE whorl_cuda)
    list(APPEND targets whorl_${name}_cuda)
  endif()
  foreach(target IN LISTS targets)
    target_link_libraries(${target} PRIVATE whorl_headers fmt::fmt ${ARG_LIBRARIES})
    target_link_libraries(whorl PRIVATE ${target})
    whorl_finish_sources(${target})
    if(WHORL_SANITIZE AND NOT name MATCHES "core|kernels|physics")
      target_compile_options(${target} PRIVATE -O0) # optimising would take longer than the tests spend here
    endif()
  endforeach()
endfunction()
