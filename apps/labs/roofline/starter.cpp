// Lab 5: profiling and the roofline. Read handout.md, fill in the TODOs, and run `./run lab roofline`.
#include "lab.h"

#include <algorithm>
#include <tuple>

namespace whorl::labs::roofline {

Cost forward_cost(const Convolution& convolution) {
  return {};  // TODO (step 1): Shape has size() and cells(), and size_of(dtype) gives a value's bytes.
}

Cost weight_gradient_cost(const Convolution& convolution) {
  return {};  // TODO (step 1)
}

double floor_seconds(const Cost& cost, const Roof& roof) {
  return 0;  // TODO (step 2)
}

std::map<std::string, double> self_seconds(const std::vector<Interval>& profile) {
  // TODO (step 3): this counts a kernel's time again in its layer, and again in its step.
  std::map<std::string, double> seconds;
  for (const Interval& it : profile) seconds[it.name] += it.end - it.start;
  return seconds;
}

std::vector<Prospect> prospects(const std::vector<Timing>& step, const Roof& roof) {
  return {};  // TODO (step 4)
}

}  // namespace whorl::labs::roofline
