file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(select/rows.cpp PROPERTIES COMPILE_DEFINITIONS ${WHORL_SIMD_TARGETS})

# Without one of these libraries, a file that needs it is refused with the name of its package.
set(optional "")
foreach(package IN ITEMS Blosc Zstd)
  string(TOLOWER ${package} library)
  string(TOUPPER ${package} macro)
  if(${package}_FOUND)
    list(APPEND optional ${package}::${library})
    set_property(SOURCE layouts/formats/zarr_codecs.cpp APPEND PROPERTY COMPILE_DEFINITIONS WHORL_HAS_${macro})
  else()
    message(STATUS "Whorl: Zarr chunks with ${package} will NOT be readable, since its library was not found.")
  endif()
endforeach()
if(NetCDF_FOUND)
  file(REAL_PATH ${NetCDF_LIBRARY} netcdf)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" netcdf ${netcdf})
  set_source_files_properties(layouts/formats/classic_netcdf.cpp PROPERTIES COMPILE_DEFINITIONS WHORL_NETCDF_LIBRARY="${netcdf}")
  add_library(whorl_netcdf_header INTERFACE IMPORTED) # the library itself is loaded when it is needed
  target_include_directories(whorl_netcdf_header INTERFACE ${NetCDF_INCLUDE_DIR})
  list(APPEND optional whorl_netcdf_header)
  cmake_path(GET netcdf EXTENSION LAST_ONLY version)
  string(REPLACE "." "libnetcdf" package ${version})
  set(WHORL_NETCDF_PACKAGE ${package} PARENT_SCOPE)
else()
  message(STATUS "Whorl: classic NetCDF files will NOT be readable, since netCDF-C was not found.")
endif()

whorl_layer(io SOURCES ${sources}
            LIBRARIES Asio::asio Deflate::deflate HDF5::HDF5 hdf5::hdf5_hl hwy::hwy ISAL::isal LZF::lzf
                      nlohmann_json::nlohmann_json PNG::PNG Threads::Threads XxHash::xxhash ${optional} ${CMAKE_DL_LIBS})
