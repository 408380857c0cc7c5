// Forward and backward-data on the CPU. Both are gathers: a register block holds a few output cells by a
// vector or two of output channels, and walks the cells' windows in the patch.
//
// With a stride, the input cells of one phase (position modulo the stride) meet only every stride-th tap,
// so backward-data is one small gather a phase and multiplies no zeros.
#include <whorl/kernels/conv/cpu_tiling.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/cpu/panel.h>
#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/host_device.h>

namespace whorl::kernels::conv {
namespace {

using cpu::Panel;

constexpr Index tile_cells = 384;

/// One gather, with the weights that it uses and the place of its results.
struct Pass {
  Tiling tiling;
  Extent first_tap{};  ///< Tap `t` of the gather is tap `first_tap + t * tap_step` of the weights.
  Extent tap_step{1, 1, 1};
  Extent first_result{};  ///< Output `o` of the gather is cell `first_result + o * result_step` of the result.
  Extent result_step{1, 1, 1};
};

struct Plan {
  std::vector<Pass> passes;
  bool transposed = false;
  Index channels = 0;  ///< Of a gather's output cell, which may span several cells of the result.
  Panel panel = cpu::panel_for(channels);

  Index largest(Index (*of)(const Tiling&)) const {
    Index most = 0;
    for (const Pass& pass : passes) most = std::max(most, of(pass.tiling));
    return most;
  }
  Index patch_size() const {
    return largest([](const Tiling& tiling) { return tiling.patch_size(); });
  }
  Index tiles() const {
    return largest([](const Tiling& tiling) { return tiling.count(); });
  }
  Index weights_size() const {
    return round_up(channels, panel.columns) *
           largest([](const Tiling& tiling) { return tiling.gather().window_size(); });
  }
};

Plan plan_for(const Forward& args) {
  const Extent& stride = args.window.stride;
  const Extent& padding = args.window.padding;
  const Gather gather{.input = args.x.shape,
                      .taps = args.w.shape.space(),
                      .stride = stride,
                      .origin = {-padding[0], -padding[1], -padding[2]},
                      .outputs = args.y.shape.space()};
  return {.passes = {{.tiling = Tiling(gather, tile_cells)}}, .channels = args.y.shape.c};
}

/// Adds the pass for the input cells of `span` phases from `phase` on, unless there are none.
void add_phase(const BackwardData& args, const Extent& phase, const Extent& span, std::vector<Pass>& passes) {
  const Extent& stride = args.window.stride;
  const Extent& padding = args.window.padding;
  Gather gather{.input = args.dy.shape, .stride = {1, 1, 1}};
  Extent first_tap{};
  Extent first_result{};
  for (int axis = 0; axis < 3; ++axis) {
    // Cell q * stride + phase - padding of dx reads dy at q, q - 1, ... through taps phase, phase + stride, ...
    const Index step = stride[axis];
    const Index shift = padding[axis] - phase[axis];
    const Index first = divide_up(shift - (span[axis] - 1), step);
    gather.outputs[axis] = divide_up(args.dx.shape.space()[axis] + shift, step) - first;
    if (gather.outputs[axis] <= 0) return;
    gather.taps[axis] = std::max<Index>(1, divide_up(args.w.shape.space()[axis] - phase[axis], step));
    gather.origin[axis] = first - (gather.taps[axis] - 1);
    first_tap[axis] = phase[axis] + (gather.taps[axis] - 1) * step;
    first_result[axis] = first * step - shift;
  }
  passes.push_back({.tiling = Tiling(gather, tile_cells),
                    .first_tap = first_tap,
                    .tap_step = {-stride[0], -stride[1], -stride[2]},
                    .first_result = first_result,
                    .result_step = stride});
}

Plan plan_for(const BackwardData& args) {
  // The phases along x are neighbours in memory. Where channels are too few to fill a block, they pass as channels.
  const Extent& stride = args.window.stride;
  const Extent span{1, 1, args.dx.shape.c < 16 ? stride[2] : 1};
  Plan plan{.transposed = true, .channels = args.dx.shape.c * span[2]};
  for (Index z = 0; z < stride[0]; ++z) {
    for (Index y = 0; y < stride[1]; ++y) {
      for (Index x = 0; x < stride[2]; x += span[2]) add_phase(args, {z, y, x}, span, plan.passes);
    }
  }
  return plan;
}

/// Lays a pass's weights out as the register block reads them: by block of channels, window value and channel.
void pack_weights(const Plan& plan, const Pass& pass, const View& w, float* packed) {
  const Gather& gather = pass.tiling.gather();
  const Index columns = plan.panel.columns;
  const Index filter_size = w.size() / w.shape.n;
  const Index input_step = plan.transposed ? filter_size : 1;
  std::fill_n(packed, round_up(plan.channels, columns) * gather.window_size(), 0.F);

  for (Index j = 0; j < plan.channels; ++j) {
    const float* filter = w.as() + (plan.transposed ? j % w.shape.c : j * filter_size);
    const Index x_phase = plan.transposed ? j / w.shape.c : 0;
    float* column = packed + j / columns * columns * gather.window_size() + j % columns;
    for (Index t = 0; t < volume(gather.taps); ++t, column += gather.input.c * columns) {
      const Index z = pass.first_tap[0] + t / (gather.taps[1] * gather.taps[2]) * pass.tap_step[0];
      const Index y = pass.first_tap[1] + t / gather.taps[2] % gather.taps[1] * pass.tap_step[1];
      const Index x = pass.first_tap[2] + t % gather.taps[2] * pass.tap_step[2] + x_phase;
      if (z >= w.shape.d || y >= w.shape.h || x >= w.shape.w) continue;
      const float* tap = filter + w.shape.offset(0, z, y, x);
      for (Index c = 0; c < gather.input.c; ++c) column[c * columns] = tap[c * input_step];
    }
  }
}

/// An output cell: its window in the patch, and its place in a row of the result.
struct Cell {
  const float* window;
  float* row;
  Index along;  ///< The row holds channel `j` at `along + j`, if that is inside it.
};

/// Computes one block of channels for up to `panel.rows` cells.
void compute_block(const Panel& panel, std::span<const Cell> cells, const cpu::Runs& runs, const float* weights,
                   Range channels, const Output& result) {
  const Index row_length = result.shape.w * result.shape.c;
  Panel::Rows windows;
  Panel::Results places;
  bool whole = std::ssize(cells) == panel.rows && channels.count == panel.columns;
  for (Index r = 0; r < panel.rows; ++r) {
    const Cell& cell = cells[std::min(r, std::ssize(cells) - 1)];
    const Index along = cell.along + channels.first;
    whole = whole && along >= 0 && along + panel.columns <= row_length;
    windows[r] = cell.window;
    places[r] = whole ? cell.row + along : nullptr;
  }
  if (whole) {
    panel.multiply(windows, runs, weights, places, result.accumulate);
    return;
  }

  std::array<std::array<float, Panel::max_columns>, Panel::max_rows> block;
  for (Index r = 0; r < panel.rows; ++r) places[r] = block[r].data();
  panel.multiply(windows, runs, weights, places, false);
  for (Index r = 0; r < std::ssize(cells); ++r) {
    const Index along = cells[r].along + channels.first;
    const Index end = std::min(channels.count, row_length - along);
    for (Index j = std::max<Index>(0, -along); j < end; ++j)
      put(cells[r].row[along + j], block[r][j], result.accumulate);
  }
}

void compute_tile(const Plan& plan, const Pass& pass, const Tile& tile, const float* patch, const float* weights,
                  const Output& result) {
  const Tiling& tiling = pass.tiling;
  const auto place = [&](int axis, Index i) {
    return pass.first_result[axis] + (tile.first[axis] + i) * pass.result_step[axis];
  };
  std::array<Cell, tile_cells> cells;
  Index count = 0;
  for (Index y = 0; y < tile.rows; ++y) {
    float* row = result.as() + result.shape.offset(tile.sample, place(0, 0), place(1, y), 0);
    for (Index x = 0; x < tile.columns; ++x) {
      cells[count++] = {.window = patch + tiling.window_start(y, x), .row = row, .along = place(2, x) * result.shape.c};
    }
  }

  const Panel& panel = plan.panel;
  const cpu::Runs runs{.starts = tiling.window_rows(), .length = tiling.window_row_length()};
  for (Index channel = 0; channel < plan.channels; channel += panel.columns) {
    const Range channels{.first = channel, .count = std::min(panel.columns, plan.channels - channel)};
    const float* block_weights = weights + channel * tiling.gather().window_size();
    for (Index first = 0; first < count; first += panel.rows) {
      compute_block(panel, std::span(cells).subspan(first, std::min(panel.rows, count - first)), runs, block_weights,
                    channels, result);
    }
  }
}

void execute(const Plan& plan, const View& input, const View& w, const Output& result, const Context& context) {
  const Index passes = std::ssize(plan.passes);
  const Index patch_size = plan.patch_size();
  const Index weights_size = plan.weights_size();
  auto* const patches = static_cast<float*>(context.scratch);
  float* const weights = patches + cpu::max_workers() * patch_size;

  cpu::parallel_tasks(passes, [&](Index pass, int /*worker*/) {
    pack_weights(plan, plan.passes[pass], w, weights + pass * weights_size);
  });
  cpu::parallel_tasks(plan.tiles() * passes, [&](Index task, int worker) {
    const Pass& pass = plan.passes[task % passes];
    if (task / passes >= pass.tiling.count()) return;
    const Tile tile = pass.tiling[task / passes];
    float* const patch = patches + worker * patch_size;
    pass.tiling.fill_patch(tile, input.as(), patch);
    compute_tile(plan, pass, tile, patch, weights + task % passes * weights_size, result);
  });
}

template <class Args>
std::size_t scratch_bytes(const Args& args) {
  const Plan plan = plan_for(args);
  return (cpu::max_workers() * plan.patch_size() + std::ssize(plan.passes) * plan.weights_size()) * sizeof(float);
}

void forward(const Forward& args, const Context& context) { execute(plan_for(args), args.x, args.w, args.y, context); }

void backward_data(const BackwardData& args, const Context& context) {
  execute(plan_for(args), args.dy, args.w, args.dx, context);
}

const Register<Forward> forward_row({.name = "blocked", .run = forward, .scratch_bytes = scratch_bytes<Forward>});
const Register<BackwardData> backward_data_row({.name = "blocked",
                                                .run = backward_data,
                                                .scratch_bytes = scratch_bytes<BackwardData>});

}  // namespace
}  // namespace whorl::kernels::conv
