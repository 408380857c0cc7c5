#pragma once

#include <whorl/core/shape.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace whorl {

/// For Whorl's own use: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), 128 bits from a counter and a key.
std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::uint64_t key);

/// Random numbers without state. Each is a function of the seed, the forks taken and an index, so that any
/// rank or thread can draw any of them: `Random(seed).fork("crop").fork(epoch).below(sample, range)`.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(seed) {}

  /// An independent sequence.
  Random fork(std::uint64_t number) const;
  Random fork(std::string_view name) const;

  std::uint64_t bits(std::uint64_t index) const;
  /// In [0, 1).
  double uniform(std::uint64_t index) const;
  double normal(std::uint64_t index) const;
  /// In [0, bound).
  Index below(std::uint64_t index, Index bound) const;

  /// The item at `position` in a shuffle of [0, count). Needs no table, however large the count.
  Index shuffled(Index position, Index count) const;

 private:
  std::uint64_t key_;
};

}  // namespace whorl
