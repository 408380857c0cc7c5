whorl_test(emulator SOURCES kernel_test.cu libraries_test.cpp runtime_test.cpp LIBRARIES whorl_emulator)
whorl_test(emulator_nccl SOURCES nccl_test.cpp LIBRARIES whorl_emulator MPI::MPI_CXX RANKS 2 3)
