#include <whorl/kernels/conv/cpu/bf16_convolution.h>
#include <whorl/kernels/cpu/bf16/rounding.h>

#include <algorithm>

namespace whorl::kernels::implicit_gemm {
namespace {

using bf16::fragment_size;

/// Returns the length of the bfloat16 patch, with room for the last segment to read past its end.
Index rounded_values(const Plan& plan) {
  const Index overshoot = 2 * RowSegments(plan.problem.taps[2] * plan.problem.input.c).count;
  return round_up(plan.blocks(0).input.size() + overshoot, fragment_size);
}

}  // namespace

Bf16Convolution::Bf16Convolution(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      workspace_(plan),
      pitch_(round_up(plan.problem.columns(), fragment_size)),
      rounded_(workspace_.reserve(rounded_values(plan) / 2)),
      sums_(pitch_ == plan.problem.columns() ? workspace_.output_tile()
                                             : workspace_.reserve(volume(plan.gemm_rows) * pitch_)),
      packed_(cpu::max_workers() * workspace_.size()),
      pairs_(packed_ + weights_.size()) {
  const std::vector<Index> starts = window_starts(plan);
  for (std::size_t output = 0; output < starts.size(); output += fragment_size)
    row_fragments_.push_back(starts[output]);
  for (Index index = 0; index < plan.panels(); ++index) panels_.push_back(lay_out_panel(index));
}

// A panel's weights are ordered by segment, pair and column.
Bf16Convolution::Panel Bf16Convolution::lay_out_panel(Index index) {
  const Shape patch = plan_.blocks(0).input;
  const Index width = plan_.micro_kernel.columns;
  const auto [along_z, along_y, along_x] = plan_.taps_of(index);
  const RowSegments segments(along_x.count * patch.c);
  Panel panel{.depth = segments.depth};
  for (Index column = 0; column < std::min(width, pitch_ - index * width); column += fragment_size)
    panel.column_fragments.push_back(column);
  for (Index z = along_z.first; z < along_z.end(); ++z) {
    for (Index y = along_y.first; y < along_y.end(); ++y) {
      for (Index segment = 0; segment < segments.count; ++segment, pair_count_ += segments.depth * width)
        panel.segments.push_back(
            {.a = patch.offset(0, z, y, along_x.first) + 2 * segment * segments.depth, .b = pair_count_});
    }
  }
  return panel;
}

void Bf16Convolution::pack(Index index, const float* w, float* scratch) const {
  weights_.pack(index, w, scratch + packed_, nullptr);
  if (panels_[index].segments.empty()) return;
  const Index width = plan_.micro_kernel.columns;
  const Shape window = Shape::of(1, plan_.problem.taps, plan_.problem.input.c * width);
  const auto [along_z, along_y, along_x] = plan_.taps_of(index);
  const Index values = along_x.count * plan_.problem.input.c;
  const RowSegments segments(values);
  const std::array<float, 2 * fragment_size> zeros{};
  auto* pairs = reinterpret_cast<bf16::Pair*>(scratch + pairs_) + panels_[index].segments.front().b;
  for (Index z = along_z.first; z < along_z.end(); ++z) {
    for (Index y = along_y.first; y < along_y.end(); ++y) {
      const float* const row = scratch + packed_ + weights_.offset(index, {}) + window.offset(0, z, y, along_x.first);
      const auto weights_of = [&](Index value) { return value < values ? row + value * width : zeros.data(); };
      for (Index pair = 0; pair < segments.count * segments.depth; ++pair, pairs += width)
        bf16::round_to_pairs(weights_of(2 * pair), weights_of(2 * pair + 1), width, pairs);
    }
  }
}

void Bf16Convolution::run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const {
  cpu::parallel_ranges(plan_.panels(), weights_.panel_size(), [&](Range panels, int /*part*/) {
    for (Index index = panels.first; index < panels.end(); ++index) pack(index, w, scratch);
  });
  const cpu::GuidedSchedule schedule{
      .items = plan_.tile_count(),
      .workers = cpu::workers_for(plan_.tile_count(), volume(plan_.gemm_rows) * weights_.size())};
  schedule.for_each_task([&](Range tiles, int task, int worker) {
    float* const memory = scratch + worker * workspace_.size();
    for (Index index = tiles.first; index < tiles.end(); ++index) {
      const Tile tile = tile_at(plan_, index);
      workspace_.fill_patch(input, tile, index > tiles.first, memory, worker);
      multiply(memory, reinterpret_cast<const bf16::Pair*>(scratch + pairs_));
      workspace_.store_tile(tile, memory, result, task);
    }
  });
  result.close();
}

void Bf16Convolution::multiply(float* memory, const bf16::Pair* weights) const {
  const Index values = plan_.blocks(0).input.size();
  auto* const rounded = reinterpret_cast<Bfloat16*>(memory + rounded_);
  bf16::round(memory + workspace_.patch(), round_up(values, fragment_size), rounded);
  std::fill(rounded + values, rounded + rounded_values(plan_), Bfloat16(0));  // a NaN would survive its zero weight

  const Index width = plan_.micro_kernel.columns;
  for (Index index = 0; index < std::ssize(panels_); ++index) {
    const Panel& panel = panels_[index];
    plan_.unit->multiply({.row_fragments = row_fragments_,
                          .column_fragments = panel.column_fragments,
                          .segments = panel.segments,
                          .depth = panel.depth,
                          .a_step = plan_.problem.stride[2] * plan_.problem.input.c,
                          .b_step = width,
                          .c_step = pitch_},
                         rounded, weights, memory + sums_ + index * width);
  }
  if (sums_ != workspace_.output_tile())
    join(memory + sums_, pitch_, volume(plan_.gemm_rows), plan_.problem.columns(), memory + workspace_.output_tile());
}

}  // namespace whorl::kernels::implicit_gemm
