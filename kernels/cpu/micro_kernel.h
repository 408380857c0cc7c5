// The float32 GEMM micro-kernels that the CPU's convolutions and matrix product use.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::kernels::cpu {

/// A stretch of the K dimension, given by the offsets at which it starts in A and in B.
struct Segment {
  Index a = 0;
  Index b = 0;
};

/// The layout of a GEMM's operands. Rows and segments of A may start anywhere, which lets a convolution read its
/// windows in place, with no im2col:
///
///   c[r * c_step + j] = the sum, over segments and over k < length, of
///       a[rows[r] + segment.a + k * a_step] * b[segment.b + k * b_step + j]
struct GemmLayout {
  std::span<const Index> rows;
  std::span<const Segment> segments;
  Index length = 0;
  Index a_step = 1;
  Index b_step = 0;
  Index c_step = 0;  ///< May be less than the micro-kernel's columns, since rows are stored in order.
  bool accumulate = false;
};

/// A micro-kernel with a register block of `rows` x `columns` (MR x NR in BLIS). `multiply` loops over the rows, so it
/// computes `columns` columns for any number of rows.
struct MicroKernel {
  static constexpr Index max_rows = 8;
  static constexpr Index max_columns = 48;

  Index rows;
  Index vectors;
  Index columns;
  void (*multiply)(const GemmLayout& layout, const float* a, const float* b, float* c);

  Index lanes() const { return columns / vectors; }
  /// Returns how many rows are really computed when `count` are asked for.
  Index padded(Index count) const { return rows == 6 ? std::max<Index>(round_up(count, 2), 4) : round_up(count, rows); }
};

/// Returns the micro-kernels for the instruction set in use, narrowest first.
std::span<const MicroKernel> micro_kernels();

/// Returns the micro-kernel that wastes the fewest lanes on a result with this many columns.
MicroKernel micro_kernel_for(Index columns);

}  // namespace whorl::kernels::cpu
