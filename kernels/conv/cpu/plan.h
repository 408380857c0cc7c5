// The CPU convolves a brick of outputs at a time. It copies the input that the brick reads, zero padding and all, into
// a patch that stays in cache. Along some axes it splits the patch by a Winograd scheme, which leaves for each point a
// smaller convolution with one stride's taps on that axis. The register block does what is left, the leaves, directly.
#pragma once

#include <whorl/kernels/conv/cpu/gather.h>
#include <whorl/kernels/conv/cpu/winograd.h>
#include <whorl/kernels/cpu/bf16/unit.h>
#include <whorl/kernels/cpu/panel.h>

#include <optional>
#include <vector>

namespace whorl::kernels::implicit_gemm {

/// A convolution of one block by another, at some depth of the splitting.
struct Blocks {
  Shape input;
  Shape output;  ///< Its channels are the gather's columns.
  Extent taps;
};

struct Plan {
  Gather gather;
  cpu::Panel panel;
  std::array<const Scheme*, 3> schemes{};  ///< Null along a direct axis.
  Extent tiles{1, 1, 1};                   ///< In a brick. Along a direct axis, a tile is one output.
  /// Takes the place of the panel's code and of all schemes. The brick's width is then a multiple of bf16::tile.
  const bf16::Unit* unit = nullptr;

  Index tile(int axis) const { return schemes[axis] != nullptr ? schemes[axis]->outputs : 1; }
  Index points(int axis) const { return schemes[axis] != nullptr ? schemes[axis]->points() : 1; }
  Index leaves() const { return points(0) * points(1) * points(2); }

  /// In a sample.
  Extent all_tiles() const {
    return each_axis([this](int axis) { return divide_up(gather.outputs[axis], tile(axis)); });
  }
  /// In outputs.
  Extent brick() const {
    return each_axis([this](int axis) { return tiles[axis] * tile(axis); });
  }
  Extent grid() const {
    return each_axis([this](int axis) { return divide_up(gather.outputs[axis], brick()[axis]); });
  }
  Index bricks() const { return gather.input.n * volume(grid()); }

  /// Once the axes before `depth` are split: 0 gives the patch and the brick, and 3 a leaf.
  Blocks blocks(int depth) const;

  /// The columns go through the panel in strips.
  Index strips() const { return divide_up(gather.columns(), panel.columns); }
  /// The taps of a leaf at which any column of a strip has a weight.
  std::array<Range, 3> taps_of(Index strip) const;
};

/// With the smallest brick that a unit can take.
Plan bf16_plan(const Gather& gather, const bf16::Unit& unit);

enum class Job : std::uint8_t { forward, input_gradient, weight_gradient };
enum class Method : std::uint8_t { direct, winograd, bf16 };

struct PricedPlan {
  Plan plan;
  double cycles;
};

/// The cheapest plan by a model of the processor, so that the choice, and with it the rounding, never varies from run
/// to run. There is none by Winograd if no scheme fits any axis, and none in bf16 without a unit for it.
std::optional<PricedPlan> best_plan(const Gather& gather, Job job, Method method);

}  // namespace whorl::kernels::implicit_gemm
