# protozero, which is only headers: defines Protozero::protozero.
include(FindPackageHandleStandardArgs)

find_path(Protozero_INCLUDE_DIR protozero/version.hpp HINTS ENV Protozero_ROOT PATH_SUFFIXES include)
find_package_handle_standard_args(Protozero REQUIRED_VARS Protozero_INCLUDE_DIR)
if(Protozero_FOUND AND NOT TARGET Protozero::protozero)
  add_library(Protozero::protozero INTERFACE IMPORTED)
  set_target_properties(Protozero::protozero PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${Protozero_INCLUDE_DIR})
endif()
