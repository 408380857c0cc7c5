# Asio without Boost, which is only headers: defines Asio::asio.
include(FindPackageHandleStandardArgs)

find_path(Asio_INCLUDE_DIR asio.hpp HINTS ENV Asio_ROOT PATH_SUFFIXES include)
find_package_handle_standard_args(Asio REQUIRED_VARS Asio_INCLUDE_DIR)
if(Asio_FOUND AND NOT TARGET Asio::asio)
  add_library(Asio::asio INTERFACE IMPORTED)
  set_target_properties(Asio::asio PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${Asio_INCLUDE_DIR})
endif()
