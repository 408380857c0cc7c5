// Sums over cells, by channel, in two launches and a fixed order: blocks write partial sums in double
// precision, then a warp adds up each result. Blocks split the cells, so few channels still fill the device.
#pragma once

#include <whorl/kernels/table.h>
#include <whorl/kernels/cuda/indexing.cuh>

#include <array>

namespace whorl::kernels::cuda {

/// `sets` runs of `cells` cells, each summed apart. Results are ordered by set, term and channel.
struct SumLayout {
  Index sets;
  Index cells;
  Index channels;
  Index terms;
  Index blocks_per_set;

  static SumLayout of(const View& x, Index sets, Index channels, Index terms) {
    constexpr Index values_per_block = Index{8} * block_size;
    const Index blocks = divide_up(grid_size(divide_up(x.size(), values_per_block), x.device), sets);
    return {.sets = sets,
            .cells = x.size() / (sets * channels),
            .channels = channels,
            .terms = terms,
            .blocks_per_set = blocks};
  }

  constexpr Index results() const { return sets * terms * channels; }
  std::size_t scratch_bytes() const { return results() * blocks_per_set * sizeof(double); }
};

/// A block's threads form rows of whole cells, so that neighbouring threads read neighbouring values.
template <int Terms, class Summand>
__global__ void partial_sums_kernel(SumLayout layout, Summand summand, double* partials) {
  __shared__ double shared[Terms][block_size];
  const int thread = static_cast<int>(threadIdx.x);
  const int columns = static_cast<int>(layout.channels < block_size ? layout.channels : block_size);
  const int rows = block_size / columns;
  const int row = thread / columns;
  const Index set = blockIdx.x / layout.blocks_per_set;
  const Index block = blockIdx.x % layout.blocks_per_set;

  for (Index first_channel = 0; first_channel < layout.channels; first_channel += columns) {
    const Index channel = first_channel + thread % columns;
    const bool active = row < rows && channel < layout.channels;

    std::array<double, Terms> sums{};
    for (Index cell = block * rows + row; active && cell < layout.cells; cell += layout.blocks_per_set * rows) {
      const std::array<double, Terms> terms =
          summand((set * layout.cells + cell) * layout.channels + channel, set, channel);
      for (int term = 0; term < Terms; ++term) sums[term] += terms[term];
    }
    for (int term = 0; term < Terms; ++term) shared[term][thread] = sums[term];

    for (int reach = block_size / 2; reach > 0; reach /= 2) {
      if (reach >= rows) continue;
      __syncthreads();
      if (row >= reach || row + reach >= rows) continue;
      for (int term = 0; term < Terms; ++term) shared[term][thread] += shared[term][thread + reach * columns];
    }
    for (int term = 0; active && row == 0 && term < Terms; ++term) {
      partials[((set * Terms + term) * layout.channels + channel) * layout.blocks_per_set + block] =
          shared[term][thread];
    }
    __syncthreads();
  }
}

template <class Store>
__global__ void final_sums_kernel(const double* partials, Index results, Index partials_each, Store store) {
  for (const Index i : each_index(results * warp_size)) {
    const Index result = i / warp_size;
    const Index lane = i % warp_size;
    double sum = 0;
    for (Index k = lane; k < partials_each; k += warp_size) sum += partials[result * partials_each + k];
    for (int reach = warp_size / 2; reach > 0; reach /= 2) sum += __shfl_down_sync(~0U, sum, reach);
    if (lane == 0) store(result, sum);
  }
}

/// Sums `summand(index, set, channel)` and hands each result to `store(result, sum)`.
template <int Terms, class Summand, class Store>
void sum_by_channel(const SumLayout& layout, const Summand& summand, const Store& store, const Context& context) {
  auto* partials = static_cast<double*>(context.scratch);
  const auto blocks = static_cast<unsigned>(layout.sets * layout.blocks_per_set);
  launch(partial_sums_kernel<Terms, Summand>, blocks, block_size, context.stream, layout, summand, partials);
  launch_over(layout.results() * warp_size, final_sums_kernel<Store>, context.stream, partials, layout.results(),
              layout.blocks_per_set, store);
}

/// The variant whose `Run` calls `sum_by_channel` with `Layout`.
template <class Args, void (*Run)(const Args&, const Context&), SumLayout (*Layout)(const Args&)>
constexpr Variant<Args> two_stage() noexcept {
  return {.name = "two_stage", .target = Target::cuda, .run = Run, .scratch_bytes = [](const Args& args) {
            return Layout(args).scratch_bytes();
          }};
}

/// The usual `store`: scaled, into a float32 output.
struct StoreScaled {
  Output output;
  double scale = 1;

  __device__ void operator()(Index result, double sum) const {
    put(output.as()[result], static_cast<float>(sum * scale), output.accumulate);
  }
};

}  // namespace whorl::kernels::cuda
