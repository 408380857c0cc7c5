whorl_layer(dist
  SOURCES communicator.cpp group.cpp mpi_communicator.cpp mpi_transport.cpp reducer.cpp ring.cpp vote.cpp world.cpp
  CUDA nccl_communicator.cu
  WITHOUT_CUDA nccl_absent.cpp
  LIBRARIES MPI::MPI_CXX Threads::Threads)
