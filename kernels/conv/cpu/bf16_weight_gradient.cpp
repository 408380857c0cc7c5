#include <whorl/kernels/conv/cpu/bf16_weight_gradient.h>
#include <whorl/kernels/conv/cpu/weight_gradient.h>
#include <whorl/kernels/cpu/bf16/rounding.h>

#include <algorithm>

namespace whorl::kernels::implicit_gemm {

using bf16::fragment_size;
using bf16::Pair;

Bf16WeightGradient::Bf16WeightGradient(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      workspace_(plan),
      // an odd number of cache lines, so columns fall in different sets
      cells_step_((volume(plan.gemm_rows) / fragment_size | 1) * fragment_size),
      second_patch_(workspace_.reserve(plan.blocks(0).input.size())),
      second_tile_(workspace_.reserve(plan.blocks(0).output.size())),
      transposed_(workspace_.reserve(round_up(plan.problem.columns(), fragment_size) * cells_step_)),
      packed_(cpu::max_workers() * workspace_.size()),
      sums_(packed_ + weights_.size()) {
  const Shape patch = plan.blocks(0).input;
  for (Index column = 0; column < plan.problem.columns(); column += fragment_size)
    row_fragments_.push_back(2 * column * cells_step_);
  for (Index z = 0; z < plan.problem.taps[0]; ++z) {
    for (Index y = 0; y < plan.problem.taps[1]; ++y) {
      for (Index value = 0; value < row_values(); value += fragment_size)
        column_fragments_.push_back(patch.offset(0, z, y, 0) + value);
    }
  }
  const std::vector<Index> starts = window_starts(plan);
  for (Index cell = 0; cell < std::ssize(starts); cell += fragment_size)
    segments_.push_back({.a = 2 * cell, .b = starts[cell]});
  schedule_ = schedule_with_sums(divide_up(plan.tile_count(), 2), 2 * volume(plan.gemm_rows), sums_size());
}

void Bf16WeightGradient::run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw,
                             float* scratch) const {
  const GemmProblem& problem = plan_.problem;
  const Blocks blocks = plan_.blocks(0);
  schedule_.for_each_task([&](Range tile_pairs, int task, int worker) {
    float* const memory = scratch + worker * workspace_.size();
    float* const sums = scratch + sums_ + task * sums_size();
    const auto load = [&](Index index, float* patch, float* gradient) {
      if (index == plan_.tile_count()) {
        std::fill_n(patch, blocks.input.size(), 0.F);
        std::fill_n(gradient, blocks.output.size(), 0.F);
        return;
      }
      const Tile tile = tile_at(plan_, index);
      fill(input, problem.input, problem.boundaries, patch_of(plan_, tile), patch, worker);
      fill(result_gradient, problem.result, {}, result_of(plan_, tile), gradient, worker);
    };
    std::fill_n(sums, sums_size(), 0.F);
    for (Index pair = tile_pairs.first; pair < tile_pairs.end(); ++pair) {
      load(2 * pair, memory + workspace_.patch(), memory + workspace_.output_tile());
      load(2 * pair + 1, memory + second_patch_, memory + second_tile_);
      add_tiles(memory, sums);
    }
  });
  reduce(scratch, dw);
}

// The fragments' padding rows and columns multiply arbitrary data, but `reduce` never reads their sums.
void Bf16WeightGradient::add_tiles(float* memory, float* sums) const {
  const Blocks blocks = plan_.blocks(0);
  const auto pairs_at = [memory](Index place) { return reinterpret_cast<Pair*>(memory + place); };
  bf16::round_to_pairs(memory + workspace_.patch(), memory + second_patch_,
                       round_up(blocks.input.size(), fragment_size), pairs_at(second_patch_));
  bf16::round_to_pairs(memory + workspace_.output_tile(), memory + second_tile_, blocks.output.size(),
                       pairs_at(second_tile_));
  bf16::transpose(pairs_at(second_tile_), blocks.output.cells(), blocks.output.c, pairs_at(transposed_), cells_step_);
  plan_.unit->multiply({.row_fragments = row_fragments_,
                        .column_fragments = column_fragments_,
                        .segments = segments_,
                        .a_step = 2 * cells_step_,
                        .b_step = plan_.problem.stride[2] * plan_.problem.input.c,
                        .c_step = sums_step(),
                        .accumulate = true},
                       &pairs_at(transposed_)->first, pairs_at(second_patch_), sums);
}

void Bf16WeightGradient::reduce(float* scratch, const Output& dw) const {
  const Index width = plan_.micro_kernel.columns;
  const Index rows = plan_.problem.taps[0] * plan_.problem.taps[1];
  cpu::parallel_ranges(plan_.problem.columns(), schedule_.count() * sums_step(), [&](Range columns, int /*part*/) {
    for (Index column = columns.first; column < columns.end(); ++column) {
      float* const total = scratch + sums_ + column * sums_step();
      for (int task = 1; task < schedule_.count(); ++task)
        std::transform(total, total + sums_step(), total + task * sums_size(), total, std::plus());
      float* const packed = scratch + packed_ + weights_.offset(column / width, {}) + column % width;
      for (Index row = 0; row < rows; ++row) {
        for (Index value = 0; value < row_values(); ++value)
          packed[(row * row_values() + value) * width] = total[row * round_up(row_values(), fragment_size) + value];
      }
    }
  });
  weights_.unpack(scratch + packed_, dw);
}

}  // namespace whorl::kernels::implicit_gemm
