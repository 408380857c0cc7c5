// Lab 6: data loading and a scaling study. Read handout.md, fill in the TODOs, and run `./run lab loading`.
#include "lab.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

namespace whorl::labs::loading {

std::vector<Index> samples_for(const Plan& plan, Index epoch, Index step, Shard rank) {
  return {};  // TODO (step 1)
}

double loss_weight(const Plan& plan, Index step, Shard rank) {
  return 1.0 / rank.count;  // TODO (step 2): when is this wrong?
}

void prefetch(Index count, Index depth, const Load& load, const Use& use) {
  // TODO (step 3): the order is right, but nothing is computed while a batch is read.
  for (Index i = 0; i < count; ++i) use(load(i));
}

double strong_efficiency(const Timing& base, const Timing& timing) {
  return 0;  // TODO (step 4)
}

double weak_efficiency(const Timing& base, const Timing& timing) {
  return 0;  // TODO (step 4)
}

double serial_fraction(const std::vector<Timing>& study) {
  return 0;  // TODO (step 4)
}

double projected_efficiency(double compute_seconds, double bytes, int ranks, const Network& network) {
  return 0;  // TODO (step 4)
}

}  // namespace whorl::labs::loading
