// Vectorises per-channel work for any number of channels.
#pragma once

#include <whorl/core/shard.h>

#include <numeric>
#include <vector>

namespace whorl::kernels::cpu {

/// Cuts a channels-last array into rows whose length is a multiple of both the channel count and the vector width, so
/// that per-channel work fills every lane even with 3 or 17 channels. The last row may be short.
class ChannelRows {
 public:
  ChannelRows(Index cells, Index channels)
      : values_(cells * channels), channels_(channels), length_(round_up(256, std::lcm(channels, widest_vector))) {}

  Index count() const { return divide_up(values_, length_); }
  Index length() const { return length_; }
  Range operator[](Index row) const {
    return {.first = row * length_, .count = std::min(length_, values_ - row * length_)};
  }

  /// Returns a row in which each element is `value(its channel)`.
  template <class Value>
  std::vector<float> repeat(const Value& value) const {
    std::vector<float> row(length_);
    for (Index i = 0; i < length_; ++i) row[i] = i < channels_ ? value(i) : row[i - channels_];
    return row;
  }

  /// Reduces rows of partial sums to one sum for each term and channel. Row i belongs to term `i % terms`.
  std::vector<double> fold(const std::vector<double>& rows, Index terms) const {
    std::vector<double> sums(terms * channels_);
    for (Index cell = 0; cell < std::ssize(rows); cell += channels_) {
      const Index term = cell / length_ % terms;
      for (Index channel = 0; channel < channels_; ++channel) sums[term * channels_ + channel] += rows[cell + channel];
    }
    return sums;
  }

 private:
  static constexpr Index widest_vector = 16;

  Index values_;
  Index channels_;
  Index length_;
};

}  // namespace whorl::kernels::cpu
