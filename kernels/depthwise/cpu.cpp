// Vectors run along the channels, and four cells are summed at once, which hides the latency of the multiply-adds.
#include <whorl/kernels/depthwise/op.h>
#include <whorl/kernels/host_device.h>

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/depthwise/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

std::vector<Index> reaches_of(const depthwise::Window& window, const Shape& w, const Shape& x) {
  std::vector<Index> reaches(w.cells());
  for (Index tap = 0; tap < w.cells(); ++tap) reaches[tap] = window.reach_of(tap, w, x);
  return reaches;
}

template <int Cells>
HWY_INLINE void correlate_cells(const depthwise::Forward& args, std::span<const Index> reaches, const float* x,
                                float* y) {
  const Index channels = args.y.shape.c;
  const Index step = args.window.stride[2] * channels;
  for_chunks({.count = channels}, [&](Chunk chunk) HWY_ATTR {
    std::array<Vector, Cells> sums;
    sums.fill(splat(0));
    const float* w = args.w.as();
    for (const Index reach : reaches) {
      const Vector weight = chunk.load(std::exchange(w, w + channels));
      WHORL_UNROLLED
      for (int i = 0; i < Cells; ++i) sums[i] = hn::MulAdd(weight, chunk.load(x + reach + i * step), sums[i]);
    }
    WHORL_UNROLLED
    for (int i = 0; i < Cells; ++i) chunk.store(sums[i], y + i * channels, args.y.accumulate);
  });
}

void depthwise_forward(const depthwise::Forward& args) {
  const Shape& shape = args.y.shape;
  std::vector<Index> reaches = reaches_of(args.window, args.w.shape, args.x.shape);
  if (args.flipped) std::ranges::reverse(reaches);
  const Index step = args.window.stride[2] * shape.c;
  cpu::parallel_ranges(shape.cells() / shape.w, shape.w * args.w.size(), [&](Range rows, int /*worker*/) HWY_ATTR {
    for (Index row = rows.first; row < rows.end(); ++row) {
      const float* const x = args.x.as() + args.window.start_of(row * shape.w, shape, args.x.shape);
      float* const y = args.y.as() + row * shape.w * shape.c;
      Index cell = 0;
      for (; cell + 4 <= shape.w; cell += 4) correlate_cells<4>(args, reaches, x + cell * step, y + cell * shape.c);
      for (; cell < shape.w; ++cell) correlate_cells<1>(args, reaches, x + cell * step, y + cell * shape.c);
    }
  });
}

/// Adds the products of one row of dy with the cells that one tap reads.
HWY_INLINE void add_row_products(const float* x, Index step, const float* dy, const Shape& shape, float* sums) {
  for_chunks({.count = shape.c}, [&](Chunk chunk) HWY_ATTR {
    const auto term = [&](Index cell, Vector sum) HWY_ATTR {
      return hn::MulAdd(chunk.load(x + cell * step), chunk.load(dy + cell * shape.c), sum);
    };
    std::array<Vector, 4> parts;
    parts.fill(splat(0));
    Index cell = 0;
    for (; cell + 4 <= shape.w; cell += 4) {
      WHORL_UNROLLED
      for (int i = 0; i < 4; ++i) parts[i] = term(cell + i, parts[i]);
    }
    for (; cell < shape.w; ++cell) parts[0] = term(cell, parts[0]);
    chunk.store((parts[0] + parts[1]) + (parts[2] + parts[3]), sums, /*accumulate=*/true);
  });
}

void depthwise_backward_weights(const depthwise::BackwardWeights& args) {
  const Shape& shape = args.dy.shape;
  const Index weights = args.dw.size();
  const std::vector<Index> reaches = reaches_of(args.window, args.dw.shape, args.x.shape);
  std::vector<float> by_worker(cpu::max_workers() * weights);
  cpu::parallel_ranges(shape.cells() / shape.w, shape.w * weights, [&](Range rows, int worker) HWY_ATTR {
    for (Index row = rows.first; row < rows.end(); ++row) {
      const float* const x = args.x.as() + args.window.start_of(row * shape.w, shape, args.x.shape);
      for (Index tap = 0; tap < std::ssize(reaches); ++tap)
        add_row_products(x + reaches[tap], args.window.stride[2] * shape.c, args.dy.as() + row * shape.w * shape.c,
                         shape, &by_worker[worker * weights + tap * shape.c]);
    }
  });
  for (Index i = 0; i < std::ssize(by_worker); ++i)
    put(args.dw.as()[i % weights], by_worker[i], args.dw.accumulate || i >= weights);
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(depthwise::Forward, depthwise_forward);
WHORL_REGISTER_SIMD(depthwise::BackwardWeights, depthwise_backward_weights);

}  // namespace
}  // namespace whorl::kernels
#endif
