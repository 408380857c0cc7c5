# For libraries of which most packages ship no usable CMake file: defines PACKAGE::LIBRARY.
include(FindPackageHandleStandardArgs)

macro(whorl_find_plain package header library)
  find_path(${package}_INCLUDE_DIR ${header} HINTS ENV ${package}_ROOT PATH_SUFFIXES include lib${library} include/lib${library})
  find_library(${package}_LIBRARY ${library} HINTS ENV ${package}_ROOT PATH_SUFFIXES lib lib64)
  find_package_handle_standard_args(${package} REQUIRED_VARS ${package}_LIBRARY ${package}_INCLUDE_DIR)
  if(${package}_FOUND AND NOT TARGET ${package}::${library})
    add_library(${package}::${library} UNKNOWN IMPORTED)
    set_target_properties(${package}::${library} PROPERTIES
                          IMPORTED_LOCATION ${${package}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIR})
  endif()
endmacro()
