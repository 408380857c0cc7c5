# CPack reads this once for each kind of package. A .deb names the libraries that it needs, and a tarball carries them.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(components whorl cuda_runtime debian)
else()
  set(components whorl bundle)
endif()

set(CPACK_INSTALL_CMAKE_PROJECTS "")
foreach(component IN LISTS components)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS "${CPACK_WHORL_BINARY_DIR}" whorl ${component} /)
endforeach()
