whorl_test(emulator SOURCES kernel_test.cu runtime_test.cpp LIBRARIES whorl_emulator)
