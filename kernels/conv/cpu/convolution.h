// The forward pass and the input gradient of the CPU's convolution, in float32.
#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>

namespace whorl::kernels::implicit_gemm {

/// Executes a plan, forward or backward. The micro-kernel accumulates a few outputs by one panel of columns.
class Convolution {
 public:
  explicit Convolution(const Plan& plan);

  Index scratch_floats() const;
  void run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const;

 private:
  /// The segments of a window in which a panel has nonzero weights.
  struct Panel {
    std::vector<cpu::Segment> segments;
    Index length;
  };

  struct Worker {
    const std::vector<Index>& windows;
    const std::vector<Panel>& panels;
    const float* weights;
    float* memory;
  };

  std::vector<Panel> panels() const;
  void convolve(const Worker& worker, int axis, Extent point, const float* input, float* output) const;
  void multiply(const Worker& worker, const Extent& point, const float* input, float* output) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace workspace_;
  Index packed_;  // the packed weights' offset in the scratch memory, after all workspaces
};

}  // namespace whorl::kernels::implicit_gemm
