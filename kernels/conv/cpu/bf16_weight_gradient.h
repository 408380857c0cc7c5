// The weight gradient of the CPU's convolution, on AMX or AVX-512 BF16.
#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/cpu/bf16/unit.h>

namespace whorl::kernels::implicit_gemm {

/// Computes the weight gradient for a plan of Method::bf16. The GEMM reduces over cells, so a bf16::Pair holds the same
/// position in two tiles, which lets the windows be read in place. A fragment of the GEMM is 16 columns by 16 values of
/// a window's row.
class Bf16WeightGradient {
 public:
  explicit Bf16WeightGradient(const Plan& plan);

  Index scratch_floats() const { return sums_ + schedule_.count() * sums_size(); }
  void run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw, float* scratch) const;

 private:
  Index row_values() const { return plan_.problem.taps[2] * plan_.problem.input.c; }
  Index sums_step() const { return std::ssize(column_fragments_) * bf16::fragment_size; }
  Index sums_size() const { return std::ssize(row_fragments_) * bf16::fragment_size * sums_step(); }
  void add_tiles(float* memory, float* sums) const;
  void reduce(float* scratch, const Output& dw) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace workspace_;
  Index cells_step_;  // the stride between columns of the transposed gradient
  // Offsets in each worker's workspace.
  Index second_patch_;
  Index second_tile_;
  Index transposed_;
  // Offsets in the scratch memory, after all workspaces.
  Index packed_;
  Index sums_;
  std::vector<Index> row_fragments_;
  std::vector<Index> column_fragments_;
  std::vector<cpu::Segment> segments_;
  cpu::GuidedSchedule schedule_;  // its items are pairs of tiles
};

}  // namespace whorl::kernels::implicit_gemm
