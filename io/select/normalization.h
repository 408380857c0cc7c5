#pragma once

#include <limits>
#include <span>
#include <vector>

#include <whorl/io/support/box.h>

namespace whorl::io {

/// A summary of some values that can be merged with others. Trivially copyable, so it can be sent as bytes.
struct Moments {
  double count = 0;
  double mean = 0;
  double m2 = 0;  ///< The sum of squared distances from the mean.
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();

  void merge(const Moments& other);

  /// The standard deviation of the population, as NumPy's.
  double std() const;
};

/// For each channel, stored = (physical - offset) / scale - profile. An empty one changes nothing.
struct Normalization {
  std::vector<double> offset;
  std::vector<double> scale;
  Extent profile_size{1, 1, 1};  ///< 1 along the axes on which it does not depend.
  std::vector<float> profile;    ///< Optional: a mean field, channels last.

  /// To mean 0 and standard deviation 1. Here and in `minmax`, a constant channel becomes 0 with a scale of 1.
  static Normalization standard(std::span<const Moments> channels);
  /// To [-1, 1].
  static Normalization minmax(std::span<const Moments> channels);

  /// Turns stored values into physical ones. Only a profile needs to know their box.
  void restore(std::span<float> channels_last, const Box& box = {}) const;

  // For Whorl's own use:

  void add_profile(float times, const Box& box, float* values, Order order = Order::channels_last) const;
  /// Refuses fields of another size than the profile's.
  void require_fits(const Extent& field) const;

  /// A stored value s stands for some physical one. Its negative is stored as `negated(channel) - s`.
  double negated(std::size_t channel) const;

  bool operator==(const Normalization&) const = default;  ///< For anyone's use.
};

}  // namespace whorl::io
