// The weight gradient of the CPU's convolution, in float32.
#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/cpu/parallel.h>

namespace whorl::kernels::implicit_gemm {

/// Returns a schedule for `items` tiles in which each task has its own `sums` floats of partial sums.
cpu::GuidedSchedule schedule_with_sums(Index items, Index outputs_each, Index sums);

/// Computes the weight gradient for a plan with one phase. The micro-kernel accumulates a few values of the window by
/// one panel of columns, and reduces over a tile's outputs.
///
/// This is a split-K GEMM: each task has its own partial sums, which are added in a fixed order. If there are more
/// workers than the schedule can use, the panels are divided among them too.
class WeightGradient {
 public:
  explicit WeightGradient(const Plan& plan);

  Index scratch_floats() const { return sums_ + schedule_.count() * weights_.size(); }
  void run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw, float* scratch) const;

 private:
  struct Worker {
    const cpu::GemmLayout& layout;
    float* memory;
    float* sums;
    Range panels;
  };
  std::vector<Index> window_values() const;
  std::vector<cpu::Segment> output_rows() const;
  void correlate(const Worker& worker, int axis, Extent point, const float* input, const float* output) const;
  void reduce(float* scratch, float* sums, const Output& dw) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace workspace_;
  Index sums_;  // the partial sums' offset in the scratch memory, after all workspaces
  cpu::GuidedSchedule schedule_;
};

}  // namespace whorl::kernels::implicit_gemm
