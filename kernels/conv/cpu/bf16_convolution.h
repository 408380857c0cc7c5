#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/cpu/bf16/unit.h>

namespace whorl::kernels::implicit_gemm {

/// A row of a window, cut into equal runs that a bf16::Product can take. The last may reach past the row's end.
struct WindowRuns {
  explicit WindowRuns(Index values)
      : count(divide_up(values, 2 * bf16::tile)), depth(count > 0 ? divide_up(values, 2 * count) : 1) {}

  Index count;
  Index depth;  ///< In pairs.
};

/// Carries out a plan of Method::bf16, forward or backward. A tile of the product is 16 outputs along x by 16 columns.
class Bf16Convolution {
 public:
  explicit Bf16Convolution(const Plan& plan);

  Index scratch_floats() const { return pairs_ + pair_count_; }
  void run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const;

 private:
  struct Strip {
    std::vector<Index> column_tiles;
    std::vector<cpu::Run> runs;
    Index depth;
  };

  Strip lay_out_strip(Index index);
  void pack(Index index, const float* w, float* scratch) const;
  void multiply(float* memory, const bf16::Pair* weights) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace space_;
  Index pitch_;  // of the sums, whose columns are whole tiles
  // In a worker's memory.
  Index rounded_;
  Index sums_;
  // After the workers' memory.
  Index packed_;
  Index pairs_;
  Index pair_count_ = 0;
  std::vector<Index> row_tiles_;
  std::vector<Strip> strips_;
};

}  // namespace whorl::kernels::implicit_gemm
