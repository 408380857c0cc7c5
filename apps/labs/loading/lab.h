// What the loading lab gives you, and what it asks for. The grader uses its own copy of this file.
#pragma once

#include <whorl/core/random.h>
#include <whorl/core/shard.h>
#include <whorl/core/tensor.h>

#include <functional>
#include <vector>

namespace whorl::labs::loading {

/// An epoch takes each sample once, `batch` at a time over all ranks. Its last batch may be short.
struct Plan {
  Index samples = 0;
  Index batch = 1;
  std::uint64_t seed = 0;

  Index steps() const { return divide_up(samples, batch); }
};

using Load = std::function<Tensor(Index number)>;
using Use = std::function<void(const Tensor& batch)>;

/// A step's time on so many ranks.
struct Timing {
  int ranks = 1;
  double seconds = 0;
};

struct Network {
  double latency = 0;  ///< Seconds for any message.
  double bytes_per_second = 0;
};

// Yours to write.

/// The samples that one rank takes in one step. There may be none.
std::vector<Index> samples_for(const Plan& plan, Index epoch, Index step, Shard rank);

/// What a rank must multiply the mean loss of its samples by, for the ranks' losses to add up to the batch's mean.
double loss_weight(const Plan& plan, Index step, Shard rank);

/// Calls `use(load(i))` for i from 0 to `count - 1`, but loads on another thread, up to `depth` batches ahead of the
/// one in use. An exception from either comes out of this call, once the batches before it have been used.
void prefetch(Index count, Index depth, const Load& load, const Use& use);

/// Against `base`, which need not be of one rank: with the same batch in all (strong), or on each rank (weak).
double strong_efficiency(const Timing& base, const Timing& timing);
double weak_efficiency(const Timing& base, const Timing& timing);

/// Fits seconds = a + b / ranks to a strong study by least squares, and gives a / (a + b).
double serial_fraction(const std::vector<Timing>& study);

/// The weak efficiency of a step that computes for so long, and then sums so many bytes round a ring.
double projected_efficiency(double compute_seconds, double bytes, int ranks, const Network& network);

}  // namespace whorl::labs::loading
