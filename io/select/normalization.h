// The moments of a channel, and the scaling between physical values and the normalised values that a model sees.
#pragma once

#include <whorl/io/support/box.h>

#include <limits>
#include <span>
#include <vector>

namespace whorl::io {

/// Running statistics of a set of values. Moments are trivially copyable, so ranks can exchange them as bytes.
struct Moments {
  double count = 0;
  double mean = 0;
  double m2 = 0;  ///< The sum of squared distances from the mean.
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();

  void merge(const Moments& other);

  /// Returns the population standard deviation, as `numpy.std` does.
  double std() const;
};

/// For each channel, normalised = (physical - offset) / scale - profile. An empty Normalization changes nothing.
struct Normalization {
  std::vector<double> offset;
  std::vector<double> scale;
  Extent profile_size{1, 1, 1};  ///< The size of `profile`, which is 1 along the axes that it is averaged over.
  std::vector<float> profile;    ///< Optional: a mean field, channels last.

  /// Scales each channel to mean 0 and standard deviation 1. A constant channel becomes 0, with a scale of 1.
  static Normalization standard(std::span<const Moments> channels);
  /// Scales each channel to [-1, 1]. A constant channel becomes 0, with a scale of 1.
  static Normalization minmax(std::span<const Moments> channels);

  /// Turns normalised values into physical values, in place. `box` says where they lie, and matters only to a profile.
  void restore(std::span<float> channels_last, const Box& box = {}) const;

  bool operator==(const Normalization&) const = default;

  // For Whorl's own use:

  /// Adds `times` the profile to the values of a box.
  void add_profile(float times, const Box& box, float* values, Order order = Order::channels_last) const;
  /// Throws an InputError if the profile does not fit fields of this size.
  void require_fits(const Extent& field) const;

  /// Returns the constant k for which negating a physical value turns its normalised value s into k - s.
  double negated(std::size_t channel) const;
};

}  // namespace whorl::io
