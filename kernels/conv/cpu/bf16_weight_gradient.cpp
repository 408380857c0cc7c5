#include <whorl/kernels/conv/cpu/bf16_weight_gradient.h>
#include <whorl/kernels/conv/cpu/weight_gradient.h>
#include <whorl/kernels/cpu/bf16/rounding.h>

#include <algorithm>

namespace whorl::kernels::implicit_gemm {

using bf16::Pair;
using bf16::tile;

Bf16WeightGradient::Bf16WeightGradient(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      space_(plan),
      cells_step_((volume(plan.tiles) / tile | 1) * tile),  // odd in cache lines, so the columns fall in different sets
      second_patch_(space_.reserve(plan.blocks(0).input.size())),
      second_brick_(space_.reserve(plan.blocks(0).output.size())),
      transposed_(space_.reserve(round_up(plan.gather.columns(), tile) * cells_step_)),
      packed_(cpu::max_workers() * space_.size()),
      sums_(packed_ + weights_.size()) {
  const Shape patch = plan.blocks(0).input;
  for (Index column = 0; column < plan.gather.columns(); column += tile) row_tiles_.push_back(2 * column * cells_step_);
  for (Index z = 0; z < plan.gather.taps[0]; ++z) {
    for (Index y = 0; y < plan.gather.taps[1]; ++y) {
      for (Index value = 0; value < row_values(); value += tile)
        column_tiles_.push_back(patch.offset(0, z, y, 0) + value);
    }
  }
  const std::vector<Index> starts = window_starts(plan);
  for (Index cell = 0; cell < std::ssize(starts); cell += tile) runs_.push_back({.a = 2 * cell, .b = starts[cell]});
  shares_ = shares_with_sums(divide_up(plan.bricks(), 2), 2 * volume(plan.tiles), sums_size());
}

void Bf16WeightGradient::run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw,
                             float* scratch) const {
  const Gather& gather = plan_.gather;
  const Blocks blocks = plan_.blocks(0);
  shares_.deal([&](Range brick_pairs, int share, int worker) {
    float* const memory = scratch + worker * space_.size();
    float* const sums = scratch + sums_ + share * sums_size();
    const auto load = [&](Index index, float* patch, float* gradient) {
      if (index == plan_.bricks()) {
        std::fill_n(patch, blocks.input.size(), 0.F);
        std::fill_n(gradient, blocks.output.size(), 0.F);
        return;
      }
      const Brick brick = brick_at(plan_, index);
      fill(input, gather.input, gather.boundaries, patch_of(plan_, brick), patch, worker);
      fill(result_gradient, gather.result, {}, result_of(plan_, brick), gradient, worker);
    };
    std::fill_n(sums, sums_size(), 0.F);
    for (Index pair = brick_pairs.first; pair < brick_pairs.end(); ++pair) {
      load(2 * pair, memory + space_.patch(), memory + space_.brick());
      load(2 * pair + 1, memory + second_patch_, memory + second_brick_);
      add_bricks(memory, sums);
    }
  });
  collect(scratch, dw);
}

// The tiles' spare rows and columns multiply whatever lies there, and are never collected.
void Bf16WeightGradient::add_bricks(float* memory, float* sums) const {
  const Blocks blocks = plan_.blocks(0);
  const auto pairs_at = [memory](Index place) { return reinterpret_cast<Pair*>(memory + place); };
  bf16::round_to_pairs(memory + space_.patch(), memory + second_patch_, round_up(blocks.input.size(), tile),
                       pairs_at(second_patch_));
  bf16::round_to_pairs(memory + space_.brick(), memory + second_brick_, blocks.output.size(), pairs_at(second_brick_));
  bf16::transpose(pairs_at(second_brick_), blocks.output.cells(), blocks.output.c, pairs_at(transposed_), cells_step_);
  plan_.unit->multiply({.row_tiles = row_tiles_,
                        .column_tiles = column_tiles_,
                        .runs = runs_,
                        .a_step = 2 * cells_step_,
                        .b_step = plan_.gather.stride[2] * plan_.gather.input.c,
                        .c_step = sums_step(),
                        .accumulate = true},
                       &pairs_at(transposed_)->first, pairs_at(second_patch_), sums);
}

void Bf16WeightGradient::collect(float* scratch, const Output& dw) const {
  const Index width = plan_.panel.columns;
  const Index rows = plan_.gather.taps[0] * plan_.gather.taps[1];
  cpu::parallel_ranges(plan_.gather.columns(), shares_.count() * sums_step(), [&](Range columns, int /*part*/) {
    for (Index column = columns.first; column < columns.end(); ++column) {
      float* const total = scratch + sums_ + column * sums_step();
      for (int share = 1; share < shares_.count(); ++share)
        std::transform(total, total + sums_step(), total + share * sums_size(), total, std::plus());
      float* const packed = scratch + packed_ + weights_.offset(column / width, {}) + column % width;
      for (Index row = 0; row < rows; ++row) {
        for (Index value = 0; value < row_values(); ++value)
          packed[(row * row_values() + value) * width] = total[row * round_up(row_values(), tile) + value];
      }
    }
  });
  weights_.unpack(scratch + packed_, dw);
}

}  // namespace whorl::kernels::implicit_gemm
