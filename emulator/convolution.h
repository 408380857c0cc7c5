// The convolution behind the emulated cuDNN engines. It shares no code with Whorl's kernels, so it can check them.
#pragma once

#include <array>
#include <cstdint>

namespace whorl::emulator {

/// A strided tensor with the axes samples (or filters), channels, depth, height and width.
struct Operand {
  std::array<std::int64_t, 5> size{};
  std::array<std::int64_t, 5> stride{};
  float* data = nullptr;
};

/// result = alpha * (the cross-correlation y of x and w, or its gradient for x or w) + beta * result
struct Convolution {
  enum class Result : std::uint8_t { y, x, w };

  Result result = Result::y;
  Operand x;
  Operand w;
  Operand y;
  std::array<std::int64_t, 3> stride{};
  std::array<std::int64_t, 3> dilation{};
  /// The padding before each axis. The size of y implies the padding after it.
  std::array<std::int64_t, 3> padding{};
  float alpha = 1;
  float beta = 0;
};

void compute(const Convolution& convolution);

}  // namespace whorl::emulator
