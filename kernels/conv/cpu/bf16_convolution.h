// The forward pass and the input gradient of the CPU's convolution, on AMX or AVX-512 BF16.
#pragma once

#include <whorl/kernels/conv/cpu/weights.h>
#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/cpu/bf16/unit.h>

namespace whorl::kernels::implicit_gemm {

/// Cuts one row of a window into equal segments that are short enough for a bf16::Product. The last segment may extend
/// past the end of the row.
struct RowSegments {
  explicit RowSegments(Index values)
      : count(divide_up(values, 2 * bf16::fragment_size)), depth(count > 0 ? divide_up(values, 2 * count) : 1) {}

  Index count;
  Index depth;  ///< The length of a segment, in pairs.
};

/// Executes a plan of Method::bf16, forward or backward. A fragment of the GEMM is 16 outputs along x by 16 columns.
class Bf16Convolution {
 public:
  explicit Bf16Convolution(const Plan& plan);

  Index scratch_floats() const { return pairs_ + pair_count_; }
  void run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const;

 private:
  struct Panel {
    std::vector<Index> column_fragments;
    std::vector<cpu::Segment> segments;
    Index depth;
  };

  Panel lay_out_panel(Index index);
  void pack(Index index, const float* w, float* scratch) const;
  void multiply(float* memory, const bf16::Pair* weights) const;

  const Plan& plan_;
  PackedWeights weights_;
  Workspace workspace_;
  Index pitch_;  // the row stride of the sums, padded to whole fragments
  // Offsets in each worker's workspace.
  Index rounded_;
  Index sums_;
  // Offsets in the scratch memory, after all workspaces.
  Index packed_;
  Index pairs_;
  Index pair_count_ = 0;
  std::vector<Index> row_fragments_;
  std::vector<Panel> panels_;
};

}  // namespace whorl::kernels::implicit_gemm
