add_library(whorl_test_support STATIC devices.cpp files.cpp hdf5_files.cpp)
target_link_libraries(whorl_test_support PUBLIC whorl fmt::fmt GTest::gtest GTest::gmock rapidcheck PRIVATE HDF5::HDF5)
set_source_files_properties(files.cpp PROPERTIES COMPILE_DEFINITIONS WHORL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(whorl_test_ranks STATIC ranks.cpp)
target_link_libraries(whorl_test_ranks PUBLIC whorl_test_support)
whorl_unity_build(whorl_test_support)
