# What `cmake --install` gives: the component "whorl". It works from any prefix, and after a move.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME whorl)
set(WHORL_BUNDLED_DIR ${CMAKE_INSTALL_LIBDIR}/whorl) # where packages carry other libraries
set(WHORL_DOC_DIR ${CMAKE_INSTALL_DATAROOTDIR}/doc/whorl)
set(WHORL_EXAMPLES_DIR ${CMAKE_INSTALL_DATADIR}/whorl/examples)

# A file looks for libraries in its own prefix, and then where the build found them, as in a cluster's modules.
function(whorl_set_install_rpath folder)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${folder} OUTPUT_VARIABLE libraries)
  set_property(TARGET ${ARGN} PROPERTY INSTALL_RPATH
               $ORIGIN/${libraries} $ORIGIN/${libraries}/whorl ${CMAKE_INSTALL_RPATH} ${WHORL_NVIDIA_FOLDERS})
  set_property(TARGET ${ARGN} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# The library and its headers. tests/package/headers.txt lists the files that this installs.
set(libraries whorl)
set(headers whorl.h capi/whorl_c.h capi/whorl.f90 kernels/table.h kernels/cuda/launch.cuh)
if(TARGET whorl_emulator)
  set_target_properties(whorl_emulator PROPERTIES EXPORT_NAME emulator)
  list(APPEND libraries whorl_emulator)
  list(APPEND headers emulator/device.h)
endif()
if(TARGET whorl_cli)
  list(APPEND libraries whorl_cli)
  list(APPEND headers cli.h)
endif()
whorl_set_install_rpath(${CMAKE_INSTALL_FULL_LIBDIR} ${libraries})
install(TARGETS ${libraries} EXPORT whorl INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/InstallHeaders.cmake)
install(CODE "whorl_install_headers([[${PROJECT_SOURCE_DIR}]] [[${CMAKE_INSTALL_INCLUDEDIR}/whorl]] ${headers})")

# The CMake package.
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/whorl)
set(generated ${PROJECT_BINARY_DIR}/package) # out of find_package's sight
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/whorlConfig.cmake.in ${generated}/whorlConfig.cmake
                              INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_INCLUDEDIR NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${generated}/whorlConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT whorl NAMESPACE whorl:: FILE whorlTargets.cmake DESTINATION ${package})
install(FILES ${generated}/whorlConfig.cmake ${generated}/whorlConfigVersion.cmake
              ${CMAKE_CURRENT_LIST_DIR}/whorlHelpers.cmake DESTINATION ${package})

install(FILES LICENSE packaging/NOTICE DESTINATION ${WHORL_DOC_DIR})
if(NOT WHORL_PROGRAMS)
  return()
endif()

set(programs whorl_program whorl-les whorl-guard)
whorl_set_install_rpath(${CMAKE_INSTALL_FULL_BINDIR} ${programs})
install(TARGETS ${programs})

install(DIRECTORY apps/examples/ DESTINATION ${WHORL_EXAMPLES_DIR} PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE)
install(FILES bench/models.py DESTINATION ${WHORL_EXAMPLES_DIR})
install(DIRECTORY python/whorl_torch DESTINATION ${WHORL_EXAMPLES_DIR} PATTERN __pycache__ EXCLUDE)

install(FILES README.md CONTRIBUTING.md CHANGELOG.md DESTINATION ${WHORL_DOC_DIR})
install(DIRECTORY docs DESTINATION ${WHORL_DOC_DIR})

# The manual's links lead into the checkout. Those to examples and headers work here too.
function(whorl_install_manual_link path target)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  cmake_path(RELATIVE_PATH target BASE_DIRECTORY ${WHORL_DOC_DIR}/${folder})
  file(CREATE_LINK ${target} ${generated}/${name} SYMBOLIC)
  install(FILES ${generated}/${name} DESTINATION ${WHORL_DOC_DIR}/${folder})
endfunction()
whorl_install_manual_link(apps/examples ${WHORL_EXAMPLES_DIR})
whorl_install_manual_link(bench/models.py ${WHORL_EXAMPLES_DIR}/models.py)
whorl_install_manual_link(python/whorl_torch ${WHORL_EXAMPLES_DIR}/whorl_torch)
whorl_install_manual_link(kernels ${CMAKE_INSTALL_INCLUDEDIR}/whorl/kernels)
