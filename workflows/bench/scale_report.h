// The tables and plots of a scaling study, and its projection to more ranks.
#pragma once

#include <whorl/workflows/bench/scale_point.h>
#include <whorl/workflows/support/json.h>

namespace whorl::workflows {

/// A model of the network, in which a message of n bytes takes latency + n / bandwidth.
struct Link {
  double latency = 0;    ///< Seconds.
  double bandwidth = 0;  ///< Bytes a second.

  /// Fits the points' ring all-reduces with the least relative error. Returns nothing if they give no positive fit.
  static std::optional<Link> fit(const std::vector<ScalePoint>& points);

  /// Returns the time of a ring all-reduce.
  double ring_seconds(double bytes, double ranks) const;
  /// Returns the time of an all-reduce by halving and doubling, which libraries use for short messages.
  double tree_seconds(double bytes, double ranks) const;
};

struct ScaleReport {
  std::vector<ScalePoint> points;  ///< Sorted by ranks. Efficiencies are relative to the first.
  std::optional<Link> link;

  /// Returns an object with the keys "study", "weak", "strong" and "projection".
  Json json() const;
  std::string text() const;
  std::string svg() const;
};

}  // namespace whorl::workflows
