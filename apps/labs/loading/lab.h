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

/// The time of a step on a given number of ranks.
struct Timing {
  int ranks = 1;
  double seconds = 0;
};

struct Network {
  double latency = 0;  ///< The fixed cost of a message, in seconds.
  double bytes_per_second = 0;
};

// Yours to write.

/// Returns the samples that one rank takes in one step. There may be none.
std::vector<Index> samples_for(const Plan& plan, Index epoch, Index step, Shard rank);

/// Returns the factor for a rank's mean loss that makes the ranks' losses add up to the batch's mean loss.
double loss_weight(const Plan& plan, Index step, Shard rank);

/// Calls `use(load(i))` for i from 0 to `count - 1`. Loading runs on another thread, up to `depth` batches ahead of the
/// batch in use. An exception from `load` or `use` is rethrown here, after all earlier batches have been used.
void prefetch(Index count, Index depth, const Load& load, const Use& use);

/// Return the efficiency relative to `base`, which may have more than one rank. Strong scaling keeps the total batch
/// fixed, and weak scaling keeps each rank's batch fixed.
double strong_efficiency(const Timing& base, const Timing& timing);
double weak_efficiency(const Timing& base, const Timing& timing);

/// Fits seconds = a + b / ranks to a strong-scaling study by least squares, and returns a / (a + b).
double serial_fraction(const std::vector<Timing>& study);

/// Returns the weak-scaling efficiency of a step that computes for `compute_seconds`, and then sums `bytes` by a ring
/// all-reduce.
double projected_efficiency(double compute_seconds, double bytes, int ranks, const Network& network);

}  // namespace whorl::labs::loading
