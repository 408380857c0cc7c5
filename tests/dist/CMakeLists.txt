whorl_test(dist SOURCES group_test.cpp reducer_test.cpp sum_test.cpp LIBRARIES whorl_test_ranks RANKS 1 2 3)
whorl_test(ring SOURCES ring_test.cpp watchdog_test.cpp LIBRARIES MPI::MPI_CXX Threads::Threads)
