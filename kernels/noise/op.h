// Random tensors, whose values do not depend on the device or on how a batch is divided.
#pragma once

#include <whorl/core/philox.h>
#include <whorl/kernels/table.h>

namespace whorl::kernels::noise {

enum class Kind : std::uint8_t { uniform, normal, bernoulli };

/// Fills y with a part of an endless sequence: runs of `run` values, `stride` apart, from `first` on.
///
/// The sequence is made of blocks of 4 x 64 values, and one call of Philox gives a column of four. A normal value comes
/// from Box and Muller's transform, of the first two rows or of the last two.
struct Draw {
  static constexpr std::string_view name = "noise";
  static constexpr Index columns = 64;
  static constexpr Index steps = Index{1} << 24;  ///< The step counts modulo this, so that a float holds it.

  Kind kind = Kind::uniform;
  float probability = 0;  ///< Of a 1, for `bernoulli`.
  std::uint64_t key = 0;
  Index step = 0;
  View step_on_device;  ///< Optional, in place of `step`.
  Index first = 0;
  Index run = 1;
  Index stride = 1;
  View y;

  auto operands() { return std::tie(step_on_device, y); }
  constexpr const View& subject() const { return y; }
  std::vector<double> constants() const { return {probability, static_cast<double>(key)}; }

  constexpr Index place_of(Index index) const { return first + index / run * stride + index % run; }

  /// Returns the bits of the column that holds this place of the sequence.
  constexpr std::array<std::uint32_t, 4> column_at(Index place) const {
    const auto column = static_cast<std::uint64_t>(place / (4 * columns) * columns + place % columns);
    const auto now =
        static_cast<std::uint32_t>(step_on_device.present() ? static_cast<Index>(*step_on_device.as()) : step);
    return philox({static_cast<std::uint32_t>(column), static_cast<std::uint32_t>(column >> 32U), now, 0}, key);
  }
};

/// Returns a number strictly between 0 and 1, which float32 holds exactly.
constexpr float to_uniform(std::uint32_t bits) {
  return (static_cast<float>(static_cast<int>(bits >> 9U)) + 0.5F) * 0x1p-23F;
}

}  // namespace whorl::kernels::noise
