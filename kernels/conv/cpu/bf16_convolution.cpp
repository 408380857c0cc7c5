#include <whorl/kernels/conv/cpu/bf16_convolution.h>
#include <whorl/kernels/cpu/bf16/rounding.h>

#include <algorithm>

namespace whorl::kernels::implicit_gemm {
namespace {

using bf16::tile;

/// The patch, and room for the last run to reach past it.
Index rounded_values(const Plan& plan) {
  const Index overshoot = 2 * WindowRuns(plan.gather.taps[2] * plan.gather.input.c).count;
  return round_up(plan.blocks(0).input.size() + overshoot, tile);
}

}  // namespace

Bf16Convolution::Bf16Convolution(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      space_(plan),
      pitch_(round_up(plan.gather.columns(), tile)),
      rounded_(space_.reserve(rounded_values(plan) / 2)),
      sums_(pitch_ == plan.gather.columns() ? space_.brick() : space_.reserve(volume(plan.tiles) * pitch_)),
      packed_(cpu::max_workers() * space_.size()),
      pairs_(packed_ + weights_.size()) {
  const std::vector<Index> starts = window_starts(plan);
  for (std::size_t output = 0; output < starts.size(); output += tile) row_tiles_.push_back(starts[output]);
  for (Index index = 0; index < plan.strips(); ++index) strips_.push_back(lay_out_strip(index));
}

// A strip's weights are ordered by run, pair and column.
Bf16Convolution::Strip Bf16Convolution::lay_out_strip(Index index) {
  const Shape patch = plan_.blocks(0).input;
  const Index width = plan_.panel.columns;
  const auto [deep, high, wide] = plan_.taps_of(index);
  const WindowRuns runs(wide.count * patch.c);
  Strip strip{.depth = runs.depth};
  for (Index column = 0; column < std::min(width, pitch_ - index * width); column += tile)
    strip.column_tiles.push_back(column);
  for (Index z = deep.first; z < deep.end(); ++z) {
    for (Index y = high.first; y < high.end(); ++y) {
      for (Index run = 0; run < runs.count; ++run, pair_count_ += runs.depth * width)
        strip.runs.push_back({.a = patch.offset(0, z, y, wide.first) + 2 * run * runs.depth, .b = pair_count_});
    }
  }
  return strip;
}

void Bf16Convolution::pack(Index index, const float* w, float* scratch) const {
  weights_.pack(index, w, scratch + packed_, nullptr);
  if (strips_[index].runs.empty()) return;
  const Index width = plan_.panel.columns;
  const Shape window = Shape::of(1, plan_.gather.taps, plan_.gather.input.c * width);
  const auto [deep, high, wide] = plan_.taps_of(index);
  const Index values = wide.count * plan_.gather.input.c;
  const WindowRuns runs(values);
  const std::array<float, 2 * tile> zeros{};
  auto* pairs = reinterpret_cast<bf16::Pair*>(scratch + pairs_) + strips_[index].runs.front().b;
  for (Index z = deep.first; z < deep.end(); ++z) {
    for (Index y = high.first; y < high.end(); ++y) {
      const float* const row = scratch + packed_ + weights_.offset(index, {}) + window.offset(0, z, y, wide.first);
      const auto weights_of = [&](Index value) { return value < values ? row + value * width : zeros.data(); };
      for (Index pair = 0; pair < runs.count * runs.depth; ++pair, pairs += width)
        bf16::round_to_pairs(weights_of(2 * pair), weights_of(2 * pair + 1), width, pairs);
    }
  }
}

void Bf16Convolution::run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const {
  cpu::parallel_ranges(plan_.strips(), weights_.strip_size(), [&](Range strips, int /*part*/) {
    for (Index index = strips.first; index < strips.end(); ++index) pack(index, w, scratch);
  });
  const cpu::Shares shares{.items = plan_.bricks(),
                           .workers = cpu::workers_for(plan_.bricks(), volume(plan_.tiles) * weights_.size())};
  shares.deal([&](Range bricks, int share, int worker) {
    float* const memory = scratch + worker * space_.size();
    for (Index index = bricks.first; index < bricks.end(); ++index) {
      const Brick brick = brick_at(plan_, index);
      space_.fill_patch(input, brick, index > bricks.first, memory, worker);
      multiply(memory, reinterpret_cast<const bf16::Pair*>(scratch + pairs_));
      space_.deliver(brick, memory, result, share);
    }
  });
  result.close();
}

void Bf16Convolution::multiply(float* memory, const bf16::Pair* weights) const {
  const Index values = plan_.blocks(0).input.size();
  auto* const rounded = reinterpret_cast<Bfloat16*>(memory + rounded_);
  bf16::round(memory + space_.patch(), round_up(values, tile), rounded);
  std::fill(rounded + values, rounded + rounded_values(plan_), Bfloat16(0));  // a NaN would survive its zero weight

  const Index width = plan_.panel.columns;
  for (Index index = 0; index < std::ssize(strips_); ++index) {
    const Strip& strip = strips_[index];
    plan_.unit->multiply({.row_tiles = row_tiles_,
                          .column_tiles = strip.column_tiles,
                          .runs = strip.runs,
                          .depth = strip.depth,
                          .a_step = plan_.gather.stride[2] * plan_.gather.input.c,
                          .b_step = width,
                          .c_step = pitch_},
                         rounded, weights, memory + sums_ + index * width);
  }
  if (sums_ != space_.brick())
    join(memory + sums_, pitch_, volume(plan_.tiles), plan_.gather.columns(), memory + space_.brick());
}

}  // namespace whorl::kernels::implicit_gemm
