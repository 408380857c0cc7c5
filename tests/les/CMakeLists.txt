whorl_test(les SOURCES program_test.cpp solver_test.cpp LIBRARIES whorl_les HDF5::HDF5)
add_dependencies(les_test whorl-les)
