# Prints which of PACKAGES can be found. Unlike the real build, it does not stop at the first that cannot.
cmake_minimum_required(VERSION 3.22)
project(probe LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/../../cmake)
set(Boost_arguments CONFIG COMPONENTS context)
set(HDF5_arguments COMPONENTS C HL)
set(MPI_arguments COMPONENTS CXX)

foreach(package IN ITEMS ${PACKAGES})
  find_package(${package} QUIET ${${package}_arguments})
  # Debian ships GoogleMock apart from GoogleTest.
  if(${package}_FOUND AND (NOT package STREQUAL "GTest" OR TARGET GTest::gmock))
    message(STATUS "<found ${package}>")
  endif()
endforeach()
