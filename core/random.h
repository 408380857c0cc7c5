// Counter-based random numbers, which do not depend on the order in which they are drawn.
#pragma once

#include <whorl/core/shape.h>

#include <cstdint>
#include <string_view>

namespace whorl {

/// A stateless generator. Each number is a function of the seed, the forks taken and an index, so any rank or thread
/// can draw any number: `Random(seed).fork("crop").fork(epoch).below(sample, range)`.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(seed) {}

  /// Returns an independent generator, identified by a number or a name.
  Random fork(std::uint64_t number) const;
  Random fork(std::string_view name) const;

  std::uint64_t bits(std::uint64_t index) const;
  /// Returns a number in [0, 1).
  double uniform(std::uint64_t index) const;
  double normal(std::uint64_t index) const;
  /// Returns an integer in [0, bound).
  Index below(std::uint64_t index, Index bound) const;

  /// Returns the item at `position` in a random permutation of [0, count), without storing the permutation.
  Index shuffled(Index position, Index count) const;

 private:
  std::uint64_t key_;
};

}  // namespace whorl
