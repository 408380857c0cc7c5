// The weight gradient on the CPU. A register block holds a few values of the window by a vector or two of
// output channels, and walks the cells of a tile. Each worker keeps its own sums; they are added in order.
#include <whorl/kernels/conv/cpu_tiling.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/cpu/panel.h>
#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/host_device.h>

namespace whorl::kernels::conv {
namespace {

using cpu::Panel;

constexpr Index tile_cells = 192;  // so that a block of dy stays in the L1 cache

Gather gather_for(const BackwardWeights& args) {
  const Extent& stride = args.window.stride;
  const Extent& padding = args.window.padding;
  return {.input = args.x.shape,
          .taps = args.dw.shape.space(),
          .stride = stride,
          .origin = {-padding[0], -padding[1], -padding[2]},
          .outputs = args.dy.shape.space()};
}

class WeightGradient {
 public:
  explicit WeightGradient(const BackwardWeights& args)
      : args_(args),
        tiling_(gather_for(args), tile_cells),
        panel_(cpu::panel_for(args.dy.shape.c)),
        window_size_(round_up(tiling_.gather().window_size(), panel_.rows)),
        workers_(cpu::workers_for(tiling_.count(), work_per_tile())) {}

  std::size_t scratch_bytes() const { return workers_ * worker_size() * sizeof(float); }

  void run(float* scratch) const {
    const std::vector<Index> window = window_offsets();
    std::vector<Index> row_starts;
    for (Index row = 0; row < tiling_[0].rows; ++row) row_starts.push_back(tiling_.window_start(row, 0));

    cpu::parallel_ranges(tiling_.count(), work_per_tile(), [&](Range tiles, int worker) {
      float* const sums = scratch + worker * worker_size();
      std::fill_n(sums, sums_size(), 0.F);
      for (Index tile = tiles.first; tile < tiles.end(); ++tile) add_tile(tiling_[tile], window, row_starts, sums);
    });
    cpu::parallel_ranges(args_.dw.shape.n, workers_ * window_size_, [&](Range filters, int /*worker*/) {
      for (Index filter = filters.first; filter < filters.end(); ++filter) write_filter(filter, scratch);
    });
  }

 private:
  Index work_per_tile() const { return tiling_.max_cells() * window_size_; }

  // A worker's scratch: its sums (by block of channels, window value and channel), a patch, and a block of dy.
  Index sums_size() const { return round_up(round_up(args_.dy.shape.c, panel_.columns) * window_size_, 16); }
  Index worker_size() const { return sums_size() + tiling_.patch_size() + tile_cells * panel_.columns; }

  /// Where each value of a window lies, with the last block of rows filled up.
  std::vector<Index> window_offsets() const {
    std::vector<Index> offsets;
    for (const Index start : tiling_.window_rows()) {
      for (Index i = 0; i < tiling_.window_row_length(); ++i) offsets.push_back(start + i);
    }
    offsets.resize(window_size_);
    return offsets;
  }

  void pack_dy(const Tile& tile, Index first_channel, float* packed) const {
    const Shape& shape = args_.dy.shape;
    const Index channels = std::min(panel_.columns, shape.c - first_channel);
    if (channels < panel_.columns) std::fill_n(packed, tile.rows * tile.columns * panel_.columns, 0.F);
    for (Index y = 0; y < tile.rows; ++y) {
      const float* cell = args_.dy.as() + shape.offset(tile.sample, tile.first[0], tile.first[1] + y, tile.first[2]);
      for (Index x = 0; x < tile.columns; ++x, cell += shape.c, packed += panel_.columns) {
        std::copy_n(cell + first_channel, channels, packed);
      }
    }
  }

  void add_tile(const Tile& tile, std::span<const Index> window, std::span<const Index> row_starts, float* sums) const {
    float* const patch = sums + sums_size();
    float* const dy = patch + tiling_.patch_size();
    tiling_.fill_patch(tile, args_.x.as(), patch);
    const cpu::Runs cells{
        .starts = row_starts.first(tile.rows), .length = tile.columns, .step = tiling_.window_start(0, 1)};

    for (Index channel = 0; channel < args_.dy.shape.c; channel += panel_.columns) {
      pack_dy(tile, channel, dy);
      for (Index first = 0; first < window_size_; first += panel_.rows) {
        Panel::Rows inputs;
        Panel::Results places;
        for (Index r = 0; r < panel_.rows; ++r, sums += panel_.columns) {
          inputs[r] = patch + window[first + r];
          places[r] = sums;
        }
        panel_.multiply(inputs, cells, dy, places, true);
      }
    }
  }

  void write_filter(Index filter, const float* scratch) const {
    const Index size = tiling_.gather().window_size();
    const float* column = scratch + filter / panel_.columns * panel_.columns * window_size_ + filter % panel_.columns;
    for (Index i = 0; i < size; ++i) {
      float sum = 0;
      for (int worker = 0; worker < workers_; ++worker) sum += column[worker * worker_size() + i * panel_.columns];
      put(args_.dw.as()[filter * size + i], sum, args_.dw.accumulate);
    }
  }

  BackwardWeights args_;
  Tiling tiling_;
  Panel panel_;
  Index window_size_;  // rounded up to whole blocks
  int workers_;
};

void backward_weights(const BackwardWeights& args, const Context& context) {
  WeightGradient(args).run(static_cast<float*>(context.scratch));
}

std::size_t scratch_bytes(const BackwardWeights& args) { return WeightGradient(args).scratch_bytes(); }

const Register<BackwardWeights> row({.name = "blocked", .run = backward_weights, .scratch_bytes = scratch_bytes});

}  // namespace
}  // namespace whorl::kernels::conv
