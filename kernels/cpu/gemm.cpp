#include <whorl/kernels/cpu/gemm.h>
#include <whorl/kernels/cpu/micro_kernel.h>
#include <whorl/kernels/host_device.h>

#include <algorithm>

namespace whorl::kernels::cpu {
namespace {

constexpr Index depth_at_once = 256;  // so that a panel of b stays in the L1 cache
constexpr Index rows_at_once = 48;

/// Computes up to one micro-kernel's columns of c. `b` must be that wide, and has contiguous rows.
void multiply_panel(const MicroKernel& kernel, const Matrix& a, const Matrix& b, Index depth, const GemmResult& c) {
  std::array<Index, rows_at_once> starts{};
  for (Index r = 0; r < rows_at_once; ++r) starts[r] = r * a.row_step;
  const Segment segment;
  const bool is_whole = c.columns == kernel.columns;
  std::array<float, rows_at_once * MicroKernel::max_columns> block;
  for (Index first = 0; first < c.rows; first += rows_at_once) {
    const Index rows = std::min(rows_at_once, c.rows - first);
    float* const to = c.values + first * c.row_step;
    kernel.multiply({.rows = std::span(starts).first(rows),
                     .segments = {&segment, 1},
                     .length = depth,
                     .a_step = a.column_step,
                     .b_step = b.row_step,
                     .c_step = is_whole ? c.row_step : kernel.columns,
                     .accumulate = is_whole && c.accumulate},
                    a.from_row(first).values, b.values, is_whole ? to : block.data());
    for (Index r = 0; r < rows && !is_whole; ++r) {
      for (Index j = 0; j < c.columns; ++j) put(to[r * c.row_step + j], block[r * kernel.columns + j], c.accumulate);
    }
  }
}

}  // namespace

void gemm(const Matrix& a, const Matrix& b, Index depth, const GemmResult& c) {
  const MicroKernel kernel = c.columns > MicroKernel::max_columns ? micro_kernels()[1] : micro_kernel_for(c.columns);
  std::array<float, depth_at_once * MicroKernel::max_columns> packed;
  for (Index k = 0; k < depth; k += depth_at_once) {
    const Index length = std::min(depth_at_once, depth - k);
    for (Index j = 0; j < c.columns; j += kernel.columns) {
      const Index columns = std::min(kernel.columns, c.columns - j);
      Matrix panel = b.transposed().from_row(j).transposed().from_row(k);
      if (b.column_step != 1 || columns < kernel.columns) {
        for (Index row = 0; row < length; ++row) {
          for (Index i = 0; i < kernel.columns; ++i)
            packed[row * kernel.columns + i] = i < columns ? panel.values[row * b.row_step + i * b.column_step] : 0;
        }
        panel = {.values = packed.data(), .row_step = kernel.columns};
      }
      multiply_panel(kernel, a.transposed().from_row(k).transposed(), panel, length,
                     {.values = c.values + j,
                      .rows = c.rows,
                      .columns = columns,
                      .row_step = c.row_step,
                      .accumulate = c.accumulate || k > 0});
    }
  }
}

}  // namespace whorl::kernels::cpu
