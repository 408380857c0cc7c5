// The MPI messages behind one group of NCCL calls.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

namespace whorl::emulator {

/// Sends and receives between two ranks are matched in the order in which they were added.
class Exchange {
 public:
  using Bytes = std::vector<std::byte>;

  /// A rank that talks only to itself needs no MPI.
  Exchange(MPI_Comm communicator, int rank) : communicator_(communicator), rank_(rank) {}

  /// `kind` must be the same at both ends. Like a large NCCL send, this completes only once the peer is receiving it.
  void send(int peer, int kind, const void* data, std::size_t bytes);

  /// Returns a buffer that is filled by the time `poll` returns true. It holds NaN if the two ends disagree.
  const Bytes& receive(int peer, int kind, std::size_t bytes);

  /// Makes progress without blocking, and returns whether all messages have completed.
  bool poll();

  /// Stops waiting for the messages that are still in flight.
  void abandon();

  /// Describes how the two ends of a message disagreed. The text is empty if they did not.
  const std::string& mismatch() const { return mismatch_; }

 private:
  struct Message {
    int peer = 0;
    int kind = 0;
    Bytes bytes;
    Bytes rejected;  ///< Receives a message whose kind or size is not the expected one.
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
