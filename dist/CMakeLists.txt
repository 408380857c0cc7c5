file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "nccl_absent")
whorl_layer(dist SOURCES ${sources} CUDA collectives/nccl_communicator.cu WITHOUT_CUDA collectives/nccl_absent.cpp
            LIBRARIES MPI::MPI_CXX Threads::Threads)
