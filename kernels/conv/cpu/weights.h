// A plan's weights, and their gradient, as the register block has them: by strip, leaf, window value and column.
#pragma once

#include <whorl/kernels/conv/cpu/plan.h>
#include <whorl/kernels/cpu/parallel.h>

namespace whorl::kernels::implicit_gemm {

class PackedWeights {
 public:
  explicit PackedWeights(const Plan& plan)
      : plan_(plan), leaf_size_(volume(plan.blocks(3).taps) * plan.gather.input.c * plan.panel.columns) {}

  Index strip_size() const { return plan_.leaves() * leaf_size_; }
  Index size() const { return plan_.strips() * strip_size(); }
  Index offset(Index strip, const Extent& point) const {
    // Each split puts its points outermost.
    return strip * strip_size() + ((point[2] * plan_.points(1) + point[1]) * plan_.points(0) + point[0]) * leaf_size_;
  }

  /// What the workers that pack or merge strips need between them: a spare strip each.
  Index spare_size() const { return std::min<Index>(plan_.strips(), cpu::max_workers()) * strip_size(); }
  void pack(Index strip, const float* w, float* packed, float* spare) const;

  /// The first half of the way back: takes a strip of the gradient from points to taps, in place.
  void merge(Index strip, float* packed, float* spare) const;
  /// The second half: adds up the columns of each of the result's channels, on all threads.
  void unpack(const float* packed, const Output& dw) const;

 private:
  Lines lines_along(int axis) const;

  const Plan& plan_;
  Index leaf_size_;
};

}  // namespace whorl::kernels::implicit_gemm
