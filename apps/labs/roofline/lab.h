// What the roofline lab gives you, and what it asks for. The grader uses its own copy of this file.
#pragma once

#include <whorl/core/view.h>

#include <map>
#include <string>
#include <vector>

namespace whorl::labs::roofline {

/// The least that a kernel must move and compute.
struct Cost {
  double bytes = 0;
  double flops = 0;
};

/// The most that a machine can do.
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

/// A stretch of one track of a profile. Two on the same track are either apart, or one lies within the other.
struct Interval {
  std::string name;
  int track = 0;
  double start = 0;
  double end = 0;
};

/// One call of a kernel. Many share a name.
struct Timing {
  std::string name;
  Cost cost;
  double seconds = 0;
};

struct Prospect {
  std::string name;
  double speedup = 1;  ///< Of the whole step, if all calls of this name reached the roof and the others stayed.
};

// Yours to write.

/// Reads x and w, and writes y.
Cost forward_cost(const Convolution& convolution);

/// Reads x and the gradient of y, and adds to the gradient of w, which is always float32.
Cost weight_gradient_cost(const Convolution& convolution);

/// The shortest time that the roof allows.
double floor_seconds(const Cost& cost, const Roof& roof);

/// By name, the time spent in intervals but not in those within them. They come in any order.
std::map<std::string, double> self_seconds(const std::vector<Interval>& profile);

/// One for each name, the most promising first. A call that is already faster than its floor gains nothing.
std::vector<Prospect> prospects(const std::vector<Timing>& step, const Roof& roof);

}  // namespace whorl::labs::roofline
