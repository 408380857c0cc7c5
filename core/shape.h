// The shapes of tensors and grids.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace whorl {

using Index = std::int64_t;

/// One number for each space axis, slowest first: depth, height, width. A plane has depth 1.
using Extent = std::array<Index, 3>;

constexpr Index volume(const Extent& extent) { return extent[0] * extent[1] * extent[2]; }
constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return divide_up(a, multiple) * multiple; }

/// Returns an extent of `size` along the last `dimensions` axes, and 1 along the others.
constexpr Extent cube(int dimensions, Index size) {
  return {dimensions > 2 ? size : 1, dimensions > 1 ? size : 1, size};
}

/// Returns {value(0), value(1), value(2)}.
template <class Value>
constexpr auto each_axis(const Value& value) {
  return std::array{value(0), value(1), value(2)};
}

/// The sizes of a dense, channels-last array: samples, three space axes, channels.
struct Shape {
  Index n = 1;
  Index d = 1;
  Index h = 1;
  Index w = 1;
  Index c = 1;

  static constexpr Shape of(Index samples, const Extent& space, Index channels) {
    return {.n = samples, .d = space[0], .h = space[1], .w = space[2], .c = channels};
  }

  static constexpr Shape of(const std::array<Index, 5>& sizes) {
    return {.n = sizes[0], .d = sizes[1], .h = sizes[2], .w = sizes[3], .c = sizes[4]};
  }

  constexpr std::array<Index, 5> sizes() const { return {n, d, h, w, c}; }
  constexpr Extent space() const { return {d, h, w}; }
  /// Returns the number of cells (grid points) in all samples.
  constexpr Index cells() const { return n * d * h * w; }
  constexpr Index size() const { return cells() * c; }

  /// Returns the index of a cell's first channel.
  constexpr Index offset(Index sample, Index z, Index y, Index x) const {
    return (((sample * d + z) * h + y) * w + x) * c;
  }

  constexpr Shape with_samples(Index samples) const { return of(samples, space(), c); }
  constexpr Shape with_space(const Extent& extent) const { return of(n, extent, c); }
  constexpr Shape with_channels(Index channels) const { return of(n, space(), channels); }

  bool operator==(const Shape&) const = default;
};

/// Returns the sizes as "(N, D, H, W, C)".
std::string to_string(const Shape& shape);

/// Returns the sizes of the last `dimensions` axes, such as "60 x 114".
std::string to_string(const Extent& extent, int dimensions = 3);

}  // namespace whorl
