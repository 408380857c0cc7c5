// Packs weights into the layout that the micro-kernel reads, and unpacks their gradient. The order is panel, Winograd
// point, window value, column.
#pragma once

#include <whorl/kernels/conv/cpu/plan.h>
#include <whorl/kernels/cpu/parallel.h>

namespace whorl::kernels::implicit_gemm {

class PackedWeights {
 public:
  explicit PackedWeights(const Plan& plan)
      : plan_(plan), gemm_size_(volume(plan.blocks(3).taps) * plan.problem.input.c * plan.micro_kernel.columns) {}

  Index panel_size() const { return plan_.gemm_count() * gemm_size_; }
  Index size() const { return plan_.panels() * panel_size(); }
  Index offset(Index panel, const Extent& point) const {
    // Each transform puts its points outermost.
    return panel * panel_size() + ((point[2] * plan_.points(1) + point[1]) * plan_.points(0) + point[0]) * gemm_size_;
  }

  /// Returns the floats of temporary memory that `pack` and `inverse_transform` need: one panel for each worker.
  Index spare_size() const { return std::min<Index>(plan_.panels(), cpu::max_workers()) * panel_size(); }
  /// Packs one panel of `w`, and applies the Winograd transforms to it.
  void pack(Index panel, const float* w, float* packed, float* spare) const;

  /// Takes one panel of the gradient from Winograd points back to taps, in place. Call this before `unpack`.
  void inverse_transform(Index panel, float* packed, float* spare) const;
  /// Writes the gradient to `dw`, adding up the columns that belong to the same channel. Runs on all threads.
  void unpack(const float* packed, const Output& dw) const;

 private:
  Lines lines_along(int axis) const;

  const Plan& plan_;
  Index gemm_size_;
};

}  // namespace whorl::kernels::implicit_gemm
