#include <whorl/kernels/cpu/resample.h>
#include <whorl/kernels/pool/window.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/pool/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

/// Calls `body(corner, output, taps, chunk)` for the channels of each window, whose cells lie at `corner + tap`.
template <class Body>
void for_each_window(const Extent& window, const Shape& x, const Shape& y, const Body& body) {
  std::vector<Index> taps;
  pool::for_each_tap(window, x, [&](Index tap) { taps.push_back(tap); });
  cpu::parallel_ranges(y.n * y.d * y.h, y.w * y.c * volume(window), [&](Range rows, int /*worker*/) HWY_ATTR {
    const Body local = body;
    for (Index row = rows.first; row < rows.end(); ++row) {
      Index corner = x.offset(row / (y.d * y.h), row / y.h % y.d * window[0], row % y.h * window[1], 0);
      for (Index cell = row * y.w; cell < (row + 1) * y.w; ++cell, corner += window[2] * x.c) {
        for_chunks({.count = y.c}, [&](Chunk chunk) HWY_ATTR { local(corner, cell * y.c, std::span(taps), chunk); });
      }
    }
  });
}

void max(const pool::Max& args) {
  const auto find_max = [args](Index corner, Index output, std::span<const Index> taps, Chunk chunk) HWY_ATTR {
    Vector best = chunk.load(args.x.as() + corner);
    for (const Index tap : taps) {
      const Vector value = chunk.load(args.x.as() + corner + tap);
      best = hn::IfThenElse(hn::Or(value > best, hn::IsNaN(value)), value, best);
    }
    chunk.store(best, args.y.as() + output);
  };
  for_each_window(args.window, args.x.shape, args.y.shape, find_max);
}

void max_backward(const pool::MaxBackward& args) {
  if (!args.dx.accumulate && leaves_cells_out(args)) std::fill_n(args.dx.as(), args.dx.size(), 0.F);
  const auto route = [args](Index corner, Index output, std::span<const Index> taps, Chunk chunk) HWY_ATTR {
    const Vector best = chunk.load(args.y.as() + output);
    Vector unclaimed = chunk.load(args.dy.as() + output);
    for (const Index tap : taps) {
      const auto wins = chunk.load(args.x.as() + corner + tap) == best;
      chunk.store(hn::IfThenElseZero(wins, unclaimed), args.dx.as() + corner + tap, args.dx.accumulate);
      unclaimed = hn::IfThenZeroElse(wins, unclaimed);
    }
  };
  for_each_window(args.window, args.x.shape, args.y.shape, route);
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

void average(const pool::Average& args, const Context& /*context*/) {
  cpu::resample(pool::axes(args.window, args.y), args.x, args.y);
}

void average_backward(const pool::AverageBackward& args, const Context& /*context*/) {
  cpu::resample(transposed(pool::axes(args.window, args.dy)), args.dy, args.dx);
}

const Register<pool::Average> average_row({.name = "separable", .run = average});
const Register<pool::AverageBackward> average_backward_row({.name = "separable", .run = average_backward});
WHORL_REGISTER_SIMD(pool::Max, max);
WHORL_REGISTER_SIMD(pool::MaxBackward, max_backward);

}  // namespace
}  // namespace whorl::kernels
#endif
