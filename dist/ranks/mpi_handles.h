// Owning wrappers of MPI communicators. MPI's default error handler ends the job with a message, so no MPI call in
// Whorl checks its status.
#pragma once

#include <mpi.h>

namespace whorl::dist::detail {

inline bool mpi_allows_threads() {
  int level = 0;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

class MpiComm {
 public:
  explicit MpiComm(MPI_Comm owned) : comm_(owned) {}
  ~MpiComm() {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized == 0) MPI_Comm_free(&comm_);
  }
  MpiComm(const MpiComm&) = delete;
  MpiComm& operator=(const MpiComm&) = delete;

  /// Returns a communicator of the same ranks, whose messages cannot be confused with the original's.
  static MPI_Comm duplicate(MPI_Comm original) {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(original, &copy);
    return copy;
  }

  MPI_Comm get() const { return comm_; }

 private:
  MPI_Comm comm_;
};

struct GroupHandles {
  explicit GroupHandles(MPI_Comm owned) : data(owned), errors(MpiComm::duplicate(owned)) {}

  MpiComm data;
  /// Kept apart from `data`, so that a rank that fails between any two collectives still matches the others' next
  /// `sync_errors`.
  MpiComm errors;
};

}  // namespace whorl::dist::detail
