#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/cpu/parallel.h>

namespace whorl::kernels::implicit_gemm {

/// Shares of some bricks, each of which keeps `sums` floats of its own.
cpu::Shares shares_with_sums(Index items, Index outputs_each, Index sums);

/// The gradient of the weights of a plan with one phase. The register block holds a few values of the window by a
/// strip of columns, and walks a leaf's outputs. Each share of the bricks has its own sums, which are then added in
/// order. Where that leaves workers over, they divide the strips.
class WeightGradient {
 public:
  explicit WeightGradient(const Plan& plan);

  Index scratch_floats() const { return sums_ + shares_.count() * weights_.size(); }
  void run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw, float* scratch) const;

 private:
  struct Worker {
    const cpu::Walk& walk;
    float* memory;
    float* sums;
    Range strips;
  };
  std::vector<Index> window_values() const;
  std::vector<cpu::Run> output_rows() const;
  void correlate(const Worker& worker, int axis, Extent point, const float* input, const float* output) const;
  void collect(float* scratch, float* sums, const Output& dw) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace space_;
  Index sums_;  // after the workers' memory
  cpu::Shares shares_;
};

}  // namespace whorl::kernels::implicit_gemm
