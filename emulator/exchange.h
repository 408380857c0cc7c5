#pragma once

#include <mpi.h>

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

namespace whorl::emulator {

/// The MPI messages behind one group of NCCL calls. Between two ranks they pair off in the order given.
class Exchange {
 public:
  using Bytes = std::vector<std::byte>;

  /// A rank that talks only to itself needs no MPI.
  Exchange(MPI_Comm communicator, int rank) : communicator_(communicator), rank_(rank) {}

  /// `kind` must be the same at both ends. A send ends only once it is being received, as NCCL's large ones do.
  void send(int peer, int kind, const void* data, std::size_t bytes);

  /// The result is filled by the time that `poll` returns true. It is NaN if the two ends disagree.
  const Bytes& receive(int peer, int kind, std::size_t bytes);

  /// Makes progress without blocking, and says whether all messages have ended.
  bool poll();

  void abandon();

  /// How the two ends of a message disagreed, if they did.
  const std::string& mismatch() const { return mismatch_; }

 private:
  struct Message {
    int peer = 0;
    int kind = 0;
    Bytes bytes;
    Bytes rejected;  ///< Takes what arrives if it is not what was expected.
    bool matched = false;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  Bytes& destination(Message& receive, int kind, std::size_t bytes);
  void match_own(Message& receive);
  void match_remote(Message& receive);

  MPI_Comm communicator_;
  int rank_;
  std::deque<Message> sends_;
  std::deque<Message> receives_;
  std::string mismatch_;
};

}  // namespace whorl::emulator
