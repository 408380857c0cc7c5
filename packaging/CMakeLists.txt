# The components that carry other libraries, which are installed only when named, and CPack's packages.

# NVIDIA lets its runtime be passed on. With it, a CUDA build starts where nothing of NVIDIA's is installed.
if(WHORL_CUDA_MODE STREQUAL "ON")
  file(REAL_PATH ${CUDA_CUDART} runtime)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  file(GLOB licences ${toolkit}/EULA.txt ${toolkit}/LICENSE ${toolkit}/dist-info/nvidia_cuda_runtime*/licenses/*
       /usr/share/doc/libcudart${CUDAToolkit_VERSION_MAJOR}/copyright
       /usr/share/doc/cuda-cudart-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR}/copyright)
  foreach(component IN ITEMS cuda_runtime bundle)
    install(FILES ${runtime} DESTINATION ${WHORL_BUNDLED_DIR} RENAME libcudart.so.${CUDAToolkit_VERSION_MAJOR}
            COMPONENT ${component} EXCLUDE_FROM_ALL)
    if(licences)
      list(GET licences 0 licence)
      install(FILES ${licence} DESTINATION ${WHORL_DOC_DIR}/licences RENAME cuda-runtime
              COMPONENT ${component} EXCLUDE_FROM_ALL)
    else()
      install(CODE "message(WARNING [[Add the licence of ${runtime} to ${WHORL_DOC_DIR}/licences.]])"
              COMPONENT ${component} EXCLUDE_FROM_ALL)
    endif()
  endforeach()
endif()

set(linked $<TARGET_FILE:whorl>)
foreach(target IN ITEMS whorl_cli whorl_emulator whorl_program whorl-les)
  if(TARGET ${target})
    list(APPEND linked $<TARGET_FILE:${target}>)
  endif()
endforeach()
install(CODE "
  set(linked [[${linked}]])
  execute_process(COMMAND [[${CMAKE_CURRENT_SOURCE_DIR}/bundle.sh]] \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\"
                          [[${CMAKE_INSTALL_BINDIR}]] [[${WHORL_BUNDLED_DIR}]] [[${WHORL_DOC_DIR}/licences]]
                          [[${MPIEXEC_EXECUTABLE}]] \${linked} COMMAND_ERROR_IS_FATAL ANY)"
        COMPONENT bundle EXCLUDE_FROM_ALL)

# Debian's place for the terms of the whole package.
file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
file(READ NOTICE notice)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/copyright "${licence}\n${notice}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION ${WHORL_DOC_DIR} COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/Components.cmake)
set(CPACK_WHORL_BINARY_DIR ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_FILE_NAME whorl-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Whorl developers" CACHE STRING "The Maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "Trains convolutional autoencoders and surrogates straight from HDF5, on CPUs,
GPUs and many MPI ranks. With the library, its headers and examples.")
if(NOT WHORL_CUDA_MODE STREQUAL "EMULATED") # the emulator finds shared memory through the symbol table
  set(CPACK_STRIP_FILES ON)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(MPI_CXX_LIBRARIES MATCHES "mpich")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS mpich)
else()
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
endif()
if(WHORL_NETCDF_PACKAGE) # it is loaded only when needed, so dpkg-shlibdeps does not see it
  set(CPACK_DEBIAN_PACKAGE_DEPENDS ${WHORL_NETCDF_PACKAGE})
endif()
include(CPack)
