// What the roofline lab gives you, and what it asks for. The grader uses its own copy of this file.
#pragma once

#include <whorl/core/view.h>

#include <map>
#include <string>
#include <vector>

namespace whorl::labs::roofline {

/// The least memory traffic and arithmetic that a kernel needs.
struct Cost {
  double bytes = 0;
  double flops = 0;
};

/// A machine's peak bandwidth and arithmetic rate.
struct Roof {
  double bytes_per_second = 0;
  double flops_per_second = 0;
};

/// w has the shape (filters, depth, height, width, input channels). All three are stored as `dtype`.
struct Convolution {
  Shape x;
  Shape w;
  Shape y;
  DType dtype = DType::float32;
};

/// A span on one track of a profile. Two spans on the same track are either disjoint or nested.
struct Interval {
  std::string name;
  int track = 0;
  double start = 0;
  double end = 0;
};

/// One call of a kernel. Several calls may have the same name.
struct Timing {
  std::string name;
  Cost cost;
  double seconds = 0;
};

struct Prospect {
  std::string name;
  /// The whole step's speed-up if all calls of this name reached the roof, and no others changed.
  double speedup = 1;
};

// Yours to write.

/// Returns the cost of reading x and w, and writing y.
Cost forward_cost(const Convolution& convolution);

/// Returns the cost of reading x and the gradient of y, and adding to the gradient of w, which is always float32.
Cost weight_gradient_cost(const Convolution& convolution);

/// Returns the shortest time that the roof allows.
double floor_seconds(const Cost& cost, const Roof& roof);

/// Returns each name's self time: the time in its intervals, less the time in nested intervals. The intervals come in
/// any order.
std::map<std::string, double> self_seconds(const std::vector<Interval>& profile);

/// Returns a Prospect for each name, the most promising first. A call that is already faster than its floor gains
/// nothing.
std::vector<Prospect> prospects(const std::vector<Timing>& step, const Roof& roof);

}  // namespace whorl::labs::roofline
