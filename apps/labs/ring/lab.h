// What the ring lab gives you, and what it asks for. The grader uses its own copy of this file.
#pragma once

#include <whorl/core/shard.h>

#include <span>

namespace whorl::labs::ring {

/// One rank's end of the network.
class Link {
 public:
  virtual ~Link() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  /// Messages are not buffered: `send` and `receive` return only once the other rank has made the matching call, as
  /// MPI_Ssend does. Both ranks must pass the same number of values, which may be zero.
  virtual void send(int to, std::span<const float> values) = 0;
  virtual void receive(int from, std::span<float> values) = 0;
};

/// Returns the part of the values that belongs to a rank. `rank` wraps around the ring, so -1 is the last rank.
/// Parts differ by at most one value, and may be empty.
inline std::span<float> part(std::span<float> values, int rank, int ranks) {
  const Range range = Shard{.index = (rank % ranks + ranks) % ranks, .count = ranks}.part_of(std::ssize(values));
  return values.subspan(range.first, range.count);
}

// Yours to write. All ranks call them together.

/// Sends to the next rank, and receives from the previous rank. There are at least two ranks.
void shift(Link& link, std::span<const float> outgoing, std::span<float> incoming);

/// Leaves each rank's own part as the sum of that part over all ranks. The other parts may hold anything.
void reduce_scatter(Link& link, std::span<float> values);

/// Copies each rank's own part to all others.
void all_gather(Link& link, std::span<float> values);

}  // namespace whorl::labs::ring
