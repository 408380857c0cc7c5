// The arithmetic of the stand-in cuDNN engine. It shares nothing with Whorl's kernels.
#pragma once

#include <array>
#include <cstdint>

namespace whorl::emulator {

/// Samples (or filters), channels, depth, height and width, with any strides.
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
  std::array<std::int64_t, 3> padding{};  ///< Before each axis. What follows is in the size of y.
  float alpha = 1;
  float beta = 0;
};

void compute(const Convolution& convolution);

}  // namespace whorl::emulator
