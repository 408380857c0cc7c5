#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/cpu/bf16/unit.h>

namespace whorl::kernels::implicit_gemm {

/// The gradient of the weights of a plan of Method::bf16. The sum runs over cells, so a pair holds the same place in
/// two bricks, and the windows can be read in place. A tile of the product is 16 columns by 16 values of a window's
/// row.
class Bf16WeightGradient {
 public:
  explicit Bf16WeightGradient(const Plan& plan);

  Index scratch_floats() const { return sums_ + shares_.count() * sums_size(); }
  void run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw, float* scratch) const;

 private:
  Index row_values() const { return plan_.gather.taps[2] * plan_.gather.input.c; }
  Index sums_step() const { return std::ssize(column_tiles_) * bf16::tile; }
  Index sums_size() const { return std::ssize(row_tiles_) * bf16::tile * sums_step(); }
  void add_bricks(float* memory, float* sums) const;
  void collect(float* scratch, const Output& dw) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace space_;
  Index cells_step_;  // from one column of the transposed gradient to the next
  // In a worker's memory.
  Index second_patch_;
  Index second_brick_;
  Index transposed_;
  // After the workers' memory.
  Index packed_;
  Index sums_;
  std::vector<Index> row_tiles_;
  std::vector<Index> column_tiles_;
  std::vector<cpu::Run> runs_;
  cpu::Shares shares_;  // of pairs of bricks
};

}  // namespace whorl::kernels::implicit_gemm
