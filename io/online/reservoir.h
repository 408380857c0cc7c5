// A bounded replay buffer for streamed samples.
#pragma once

#include <whorl/core/random.h>
#include <whorl/io/online/sample.h>

namespace whorl::io {

/// The samples of a stream that training draws from. Its choices depend only on the seed and the calls made, so ranks
/// that make the same calls hold the same samples.
class Reservoir {
 public:
  Reservoir(Index capacity, Random random) : capacity_(capacity), random_(random) {}

  /// If the reservoir is full, evicts a random sample, preferring those that have already been drawn.
  void add(Sample sample);

  /// Returns random samples, preferring those that were never drawn. Samples repeat only if `count` exceeds `size()`.
  /// The reservoir must not be empty.
  std::vector<Sample> draw(Index count);

  std::vector<Sample> samples() const;
  Index size() const { return std::ssize(fresh_) + std::ssize(drawn_); }
  /// Returns how many samples can be added before an undrawn sample is evicted.
  Index room() const { return capacity_ - std::ssize(fresh_); }
  /// Returns how many samples were evicted without ever being drawn.
  Index lost() const { return lost_; }

 private:
  Sample remove_any(std::vector<Sample>& samples);

  Index capacity_;
  Random random_;
  Index choices_ = 0;
  std::vector<Sample> fresh_;
  std::vector<Sample> drawn_;
  Index lost_ = 0;
};

}  // namespace whorl::io
