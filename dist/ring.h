// The ring all-reduce, written once for MPI and NCCL.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/core/view.h>
#include <whorl/dist/communicator.h>

namespace whorl::dist::detail {

/// Moves and adds values, in the order of its calls. Either side of an exchange may be empty.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual Shard shard() const = 0;
  virtual void exchange(const View& send, int to, const View& receive, int from) = 0;
  virtual void add(const View& into, const View& from) = 0;

  /// The library's own all-reduce.
  virtual void library_sum(const View& values) = 0;
};

/// What a ring needs to receive into: the longest part of `values`.
inline Shape ring_scratch_shape(const View& values, int ranks) { return {.c = divide_up(values.size(), ranks)}; }

/// Sums `values` over all ranks, in place. Every rank ends with the same bits.
void all_reduce(Transport& transport, Algorithm algorithm, const View& values, const View& scratch);

}  // namespace whorl::dist::detail
