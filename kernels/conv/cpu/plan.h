// How the CPU runs a convolution: as an implicit GEMM, one *tile* of outputs at a time.
//
//   1. The input that the tile reads is copied, with its padding, into a *patch* that stays in cache.
//   2. Along some axes the patch is transformed by a Winograd scheme. That leaves one smaller convolution for each
//      interpolation point, with only `stride` taps along those axes.
//   3. Each of these convolutions is a GEMM, whose micro-kernel reads the windows in place, with no im2col buffer.
//      The weights are packed beforehand into *panels* as wide as the micro-kernel, as in BLIS.
//   4. The inverse transforms give the tile.
#pragma once

#include <whorl/kernels/conv/cpu/gemm_problem.h>
#include <whorl/kernels/conv/cpu/winograd.h>
#include <whorl/kernels/cpu/bf16/unit.h>
#include <whorl/kernels/cpu/micro_kernel.h>

#include <optional>
#include <vector>

namespace whorl::kernels::implicit_gemm {

/// The shapes of a tile's convolution after some of the Winograd transforms.
struct Blocks {
  Shape input;
  Shape output;  ///< The channels are the GEMM's columns.
  Extent taps;
};

struct Plan {
  GemmProblem problem;
  cpu::MicroKernel micro_kernel;
  std::array<const Scheme*, 3> schemes{};  ///< The Winograd scheme of each axis, or null for a direct axis.
  /// The extent of a tile in GEMM rows. Along a Winograd axis a row is one Winograd tile, and along a direct axis a row
  /// is one output.
  Extent gemm_rows{1, 1, 1};
  /// If set, this bfloat16 unit replaces the micro-kernel's code, and there are no schemes. The tile's width is then a
  /// multiple of bf16::fragment_size.
  const bf16::Unit* unit = nullptr;

  /// Returns the m of F(m, r): the outputs in one Winograd tile. A direct axis has 1.
  Index winograd_outputs(int axis) const { return schemes[axis] != nullptr ? schemes[axis]->outputs : 1; }
  Index points(int axis) const { return schemes[axis] != nullptr ? schemes[axis]->points() : 1; }
  /// Returns the number of GEMMs for each tile: one for each combination of interpolation points.
  Index gemm_count() const { return points(0) * points(1) * points(2); }

  Extent gemm_rows_per_sample() const {
    return each_axis([this](int axis) { return divide_up(problem.outputs[axis], winograd_outputs(axis)); });
  }
  /// Returns the extent of a tile in outputs.
  Extent tile_size() const {
    return each_axis([this](int axis) { return gemm_rows[axis] * winograd_outputs(axis); });
  }
  /// Returns the number of tiles along each axis of a sample.
  Extent grid() const {
    return each_axis([this](int axis) { return divide_up(problem.outputs[axis], tile_size()[axis]); });
  }
  Index tile_count() const { return problem.input.n * volume(grid()); }

  /// Returns the shapes once the axes before `depth` are transformed. Depth 0 gives the patch and the tile, and depth 3
  /// the operands of one GEMM.
  Blocks blocks(int depth) const;

  /// Returns the number of weight panels.
  Index panels() const { return divide_up(problem.columns(), micro_kernel.columns); }
  /// Returns the range of a GEMM's taps, along each axis, in which some column of a panel has a weight.
  std::array<Range, 3> taps_of(Index panel) const;
};

/// Returns a plan with the smallest tile that a bfloat16 unit can compute.
Plan bf16_plan(const GemmProblem& problem, const bf16::Unit& unit);

enum class Direction : std::uint8_t { forward, input_gradient, weight_gradient };
enum class Method : std::uint8_t { direct, winograd, bf16 };

struct PlanWithCost {
  Plan plan;
  double cycles;
};

/// Returns the cheapest plan by a cost model. Nothing is timed, so the plan and its rounding are the same in every run.
/// The result is empty for Method::winograd if no scheme fits any axis, and for Method::bf16 if the CPU has no bfloat16
/// unit.
std::optional<PlanWithCost> best_plan(const GemmProblem& problem, Direction direction, Method method);

}  // namespace whorl::kernels::implicit_gemm
