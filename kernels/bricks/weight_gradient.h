#pragma once

#include <whorl/kernels/bricks/weights.h>
#include <whorl/kernels/bricks/workspace.h>

namespace whorl::kernels::bricks {

/// The gradient of the weights of a plan with one phase. The register block holds a few values of the window by a
/// strip of columns, and walks a leaf's outputs. Each worker keeps its own sums, which are then added in order.
class WeightGradient {
 public:
  explicit WeightGradient(const Plan& plan);

  Index scratch_floats() const { return workers_ * space_.size(); }
  void run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw, float* scratch) const;

 private:
  Index work_per_brick() const { return volume(plan_.tiles) * weights_.size(); }
  std::vector<Index> window_values() const;
  std::vector<cpu::Run> output_rows() const;
  void correlate(const cpu::Walk& walk, float* memory, int axis, Extent point, const float* input,
                 const float* output) const;
  void collect(float* scratch, const Output& dw) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace space_;
  Index sums_;
  Index spare_;
  int workers_;
};

}  // namespace whorl::kernels::bricks
