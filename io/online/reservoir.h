#pragma once

#include <whorl/core/random.h>
#include <whorl/io/online/sample.h>

namespace whorl::io {

/// The samples of a stream that training draws from. Its choices depend only on the seed and the calls made, so ranks
/// that make the same calls hold the same samples.
class Reservoir {
 public:
  Reservoir(Index capacity, Random random) : capacity_(capacity), random_(random) {}

  /// If it is full, a random sample makes way: one that has been drawn, if there is any.
  void add(Sample sample);

  /// Those that were never drawn come first. None comes twice while there are others. It must not be empty.
  std::vector<Sample> draw(Index count);

  std::vector<Sample> samples() const;
  Index size() const { return std::ssize(fresh_) + std::ssize(drawn_); }
  /// How many can be added before one is lost that was never drawn.
  Index room() const { return capacity_ - std::ssize(fresh_); }
  /// How many were lost so.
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
