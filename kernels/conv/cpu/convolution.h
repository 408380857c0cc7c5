#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>

namespace whorl::kernels::implicit_gemm {

/// Carries out a plan, forward or backward. The register block holds a few outputs by a strip of columns.
class Convolution {
 public:
  explicit Convolution(const Plan& plan);

  Index scratch_floats() const;
  void run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const;

 private:
  /// The part of a window that a strip has weights for.
  struct Strip {
    std::vector<cpu::Run> runs;
    Index length;
  };

  struct Worker {
    const std::vector<Index>& windows;
    const std::vector<Strip>& strips;
    const float* weights;
    float* memory;
  };

  std::vector<Strip> strips() const;
  void convolve(const Worker& worker, int axis, Extent point, const float* input, float* output) const;
  void multiply(const Worker& worker, const Extent& point, const float* input, float* output) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace space_;
  Index packed_;  // after the workers' memory
};

}  // namespace whorl::kernels::implicit_gemm
