#include <whorl/kernels/host_device.h>
#include <whorl/kernels/reduce/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/reduce/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

/// Combines `count` values into `inner` results. Short rows are taken several at a time, so that they fill the vectors.
void reduce_run(const reduce::Along& args, const float* x, Index count, std::vector<float>& recent, double* results) {
  constexpr Index rows_in_float = 64;  // after which the sums move into doubles
  const Index inner = args.inner;
  const Index width = inner % lanes == 0 || inner >= 8 * lanes ? inner : std::lcm(inner, lanes);
  Index done = 0;
  while (count - done >= 2 * width) {
    recent.assign(x + done, x + done + width);
    const Index end = done + std::min((count - done) / width, rows_in_float) * width;
    for (done += width; done < end; done += width) {
      for_chunks({.count = width},
                 [row = x + done, to = recent.data(), adds = args.kind == reduce::Kind::sum](Chunk chunk) HWY_ATTR {
                   const Vector a = chunk.load(to);
                   const Vector b = chunk.load(row);
                   chunk.store(adds ? a + b : hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b), to);
                 });
    }
    for (Index row = 0; row < width; row += inner) {
      for (Index i = 0; i < inner; ++i) results[i] = args.combine(results[i], recent[row + i]);
    }
  }
  for (; done < count; done += inner) {
    for (Index i = 0; i < inner; ++i) results[i] = args.combine(results[i], x[done + i]);
  }
}

void reduce_along(const reduce::Along& args) {
  const Index outer = args.y.size() / args.inner;
  const auto parts = static_cast<int>(divide_up(cpu::workers_for(outer * args.length, args.inner), outer));
  std::vector<double> results(parts * args.y.size(), args.neutral());
  cpu::parallel_ranges(parts * outer, args.length * args.inner / parts, [&](Range tasks, int /*worker*/) HWY_ATTR {
    std::vector<float> recent;
    for (Index task = tasks.first; task < tasks.end(); ++task) {
      const Range rows = Shard{.index = static_cast<int>(task / outer), .count = parts}.part_of(args.length);
      reduce_run(args, args.x.as() + (task % outer * args.length + rows.first) * args.inner, rows.count * args.inner,
                 recent, &results[task * args.inner]);
    }
  });
  for (Index i = 0; i < args.y.size(); ++i) {
    for (int part = 1; part < parts; ++part) results[i] = args.combine(results[i], results[part * args.y.size() + i]);
    put(args.y.as()[i], static_cast<float>(args.scale * results[i]), args.y.accumulate);
  }
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(reduce::Along, reduce_along);

}  // namespace
}  // namespace whorl::kernels
#endif
