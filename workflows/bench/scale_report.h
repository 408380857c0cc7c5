#pragma once

#include <whorl/workflows/bench/scale_point.h>
#include <whorl/workflows/support/output.h>

namespace whorl::workflows {

/// A message of n bytes takes latency + n / bandwidth.
struct Link {
  double latency = 0;    ///< Seconds.
  double bandwidth = 0;  ///< Bytes a second.

  /// The least relative error on the points' ring sums. None without a point on several ranks.
  static std::optional<Link> fit(const std::vector<ScalePoint>& points);

  double ring_seconds(double bytes, double ranks) const;
  /// By halving and doubling, as the libraries do for short messages.
  double tree_seconds(double bytes, double ranks) const;
};

struct ScaleReport {
  std::vector<ScalePoint> points;  ///< By their ranks. Efficiencies are against the first.
  std::optional<Link> link;

  /// {study, weak, strong, projection}
  Json json() const;
  std::string text() const;
  std::string svg() const;
};

}  // namespace whorl::workflows
