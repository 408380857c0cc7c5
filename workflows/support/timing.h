#pragma once

#include <whorl/core/device.h>
#include <whorl/dist/ranks/group.h>

#include <chrono>

namespace whorl::workflows {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

double median(std::vector<double> values);

struct Timer {
  Device device;
  dist::Group group;
  Index timings = 7;
  double run_seconds = 0.1;  ///< Short work is timed in runs about this long, so that a GPU's queue stays full.

  /// The median time of work that all ranks do together, after a warm-up.
  double seconds_of(const std::function<void()>& work) const;
};

}  // namespace whorl::workflows
