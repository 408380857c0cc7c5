// Conversions between flat indices and coordinates in device code.
#pragma once

#include <whorl/kernels/host_device.h>
#include <whorl/kernels/cuda/launch.cuh>

#include <bit>

namespace whorl::kernels::cuda {

/// The coordinates of a value in a tensor.
struct Position {
  Index n, z, y, x, c;
};

__device__ inline Position locate(Index index, const Shape& shape) {
  const Index cell = index / shape.c;
  const Index row = cell / shape.w;
  const Index plane = row / shape.h;
  return {.n = plane / shape.d, .z = plane % shape.d, .y = row % shape.h, .x = cell % shape.w, .c = index % shape.c};
}

constexpr int high_half(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
  return static_cast<int>(__umulhi(a, b));
#else
  return static_cast<int>(std::uint64_t{a} * b >> 32U);
#endif
}

/// Divides numbers from 0 to 2^31 - 1 by multiplying (Granlund and Montgomery, 1994). A GPU has no integer division.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(Index value)
      : value_(static_cast<int>(value)),
        shift_(std::bit_width(static_cast<std::uint64_t>(value - 1))),
        multiplier_((((std::uint64_t{1} << shift_) - value) << 32U) / value + 1) {}

  constexpr int value() const { return value_; }

  constexpr int quotient(int n) const {
    return static_cast<int>((static_cast<std::uint32_t>(high_half(multiplier_, n)) + n) >> shift_);
  }

  /// Replaces `n` by the quotient, and returns the remainder.
  constexpr int divmod(int& n) const {
    const int whole = n;
    n = quotient(whole);
    return whole - n * value_;
  }

 private:
  int value_ = 1;
  std::uint32_t shift_ = 0;
  std::uint32_t multiplier_ = 1;
};

/// Depth, height and width as 32-bit integers.
using Ints = std::array<int, 3>;

struct Cell {
  int n;
  Ints at;
};

/// Converts flat cell indices to coordinates in a box, with fast division.
struct Grid {
  Grid() = default;
  explicit Grid(const Extent& size) : sizes{Divisor(size[0]), Divisor(size[1]), Divisor(size[2])} {}

  constexpr int cells() const { return sizes[0].value() * sizes[1].value() * sizes[2].value(); }

  constexpr Cell cell(int number) const {
    const int x = sizes[2].divmod(number);
    const int y = sizes[1].divmod(number);
    const int z = sizes[0].divmod(number);
    return {.n = number, .at = {z, y, x}};
  }

  std::array<Divisor, 3> sizes;
};

/// Returns a cell's flat index, in a tensor of fewer than 2^31 cells. The arithmetic is unsigned, so a cell outside the
/// tensor gives a meaningless result but no undefined behaviour.
constexpr int number_of(const Cell& cell, const Shape& shape) {
  const auto [z, y, x] = cell.at;
  const unsigned plane = cell.n * static_cast<unsigned>(shape.d) + z;
  return static_cast<int>((plane * static_cast<unsigned>(shape.h) + y) * static_cast<unsigned>(shape.w) + x);
}

constexpr Index first_value_of(int cell, const Shape& shape) {
  return static_cast<Index>(std::uint64_t{static_cast<unsigned>(cell)} * static_cast<unsigned>(shape.c));
}

constexpr Index offset_of(const Cell& cell, const Shape& shape) {
  return first_value_of(number_of(cell, shape), shape);
}

constexpr bool is_inside(const Ints& at, const Shape& shape) {
  const auto within = [](int place, Index size) { return static_cast<unsigned>(place) < static_cast<unsigned>(size); };
  return within(at[0], shape.d) && within(at[1], shape.h) && within(at[2], shape.w);
}

}  // namespace whorl::kernels::cuda
