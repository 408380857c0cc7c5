// Measuring wall-clock time.
#pragma once

#include <whorl/core/device.h>
#include <whorl/dist/ranks/group.h>

#include <chrono>

namespace whorl::workflows {

/// Counts the seconds since it was made.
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
  Index timings = 7;         ///< How many measurements the median is taken of.
  double run_seconds = 0.1;  ///< Short work is repeated for about this long, so that a GPU's queue stays full.

  /// Returns the median time of one call of `work`, after a warm-up. All ranks of the group must call this together.
  double seconds_of(const std::function<void()>& work) const;
};

}  // namespace whorl::workflows
