// Internal. The generator behind all of Whorl's random numbers, on the host and on the device.
#pragma once

#include <array>
#include <cstdint>

namespace whorl {

/// Returns 128 bits from a counter and a key, by Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
constexpr std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::uint64_t key) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  std::uint32_t key0 = low(key);
  std::uint32_t key1 = low(key >> 32U);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const std::uint64_t a = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t b = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {low(b >> 32U) ^ counter[1] ^ key0, low(b), low(a >> 32U) ^ counter[3] ^ key1, low(a)};
  }
  return counter;
}

}  // namespace whorl
