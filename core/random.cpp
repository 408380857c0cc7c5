#include <whorl/core/check.h>
#include <whorl/core/philox.h>
#include <whorl/core/random.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

namespace whorl {
namespace {

/// Keeps the counters of different uses of one key apart.
enum class Use : std::uint8_t { draw, angle, fork, fork_by_name, shuffle };

constexpr std::uint32_t low(std::uint64_t value) { return static_cast<std::uint32_t>(value); }
constexpr std::uint32_t high(std::uint64_t value) { return static_cast<std::uint32_t>(value >> 32); }

std::uint64_t draw(std::uint64_t key, Use use, std::uint64_t index, std::uint32_t round = 0) {
  const auto words = philox({low(index), high(index), static_cast<std::uint32_t>(use), round}, key);
  return std::uint64_t{words[0]} << 32 | words[1];
}

double to_unit_interval(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

}  // namespace

Random Random::fork(std::uint64_t number) const { return Random(draw(key_, Use::fork, number)); }

Random Random::fork(std::string_view name) const {
  std::uint64_t key = key_;
  for (const char letter : name) key = draw(key, Use::fork_by_name, static_cast<unsigned char>(letter));
  return Random(key);
}

std::uint64_t Random::bits(std::uint64_t index) const { return draw(key_, Use::draw, index); }

double Random::uniform(std::uint64_t index) const { return to_unit_interval(bits(index)); }

double Random::normal(std::uint64_t index) const {
  const double radius = std::sqrt(-2 * std::log(1 - uniform(index)));
  return radius * std::cos(2 * std::numbers::pi * to_unit_interval(draw(key_, Use::angle, index)));
}

Index Random::below(std::uint64_t index, Index bound) const {
  require(bound > 0, "below: the bound must be positive, not {}.", bound);
  return static_cast<Index>(bits(index) % static_cast<std::uint64_t>(bound));
}

// A Feistel network permutes the numbers below a power of four. Cycle walking, which applies the network until the
// result is below `count`, restricts the permutation to [0, count).
Index Random::shuffled(Index position, Index count) const {
  require(position >= 0 && position < count, "shuffled: {} items have no position {}.", count, position);
  const int half = std::max(2, (static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  auto value = static_cast<std::uint64_t>(position);
  do {
    std::uint64_t left = value >> half;
    std::uint64_t right = value & mask;
    for (std::uint32_t round = 0; round < 8; ++round) {
      left = std::exchange(right, left ^ (draw(key_, Use::shuffle, right, round) & mask));
    }
    value = left << half | right;
  } while (std::cmp_greater_equal(value, count));
  return static_cast<Index>(value);
}

}  // namespace whorl
