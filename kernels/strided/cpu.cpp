#include <whorl/kernels/host_device.h>
#include <whorl/kernels/strided/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/strided/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE void copy_run(const float* from, Index from_step, float* to, Index to_step, Index count, bool adds) {
  Index i = 0;
  for (; from_step == 1 && to_step == 1 && i + lanes <= count; i += lanes)
    Chunk{.first = i, .end = i + lanes}.store(hn::LoadU(floats, from + i), to, adds);
  for (; i < count; ++i) put(to[i * to_step], from[i * from_step], adds);
}

// The two fastest axes are plain loops, so that positions are divided out only once for each plane.
void copy_strided(const strided::Copy& args) {
  const strided::Axis run = args.layout.axes[0];
  const strided::Axis rows = args.layout.axes[1];
  cpu::parallel_ranges(args.subject().size() / run.size, run.size, [&](Range range, int /*worker*/) HWY_ATTR {
    for (Index row = range.first; row < range.end();) {
      const Index end = std::min(range.end(), (row / rows.size + 1) * rows.size);
      for (Index position = args.layout.position_of(row * run.size); row < end; ++row, position += rows.stride) {
        if (args.scatters) {
          copy_run(args.from.as() + row * run.size, 1, args.to.as() + position, run.stride, run.size,
                   args.to.accumulate);
        } else {
          copy_run(args.from.as() + position, run.stride, args.to.as() + row * run.size, 1, run.size,
                   args.to.accumulate);
        }
      }
    }
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(strided::Copy, copy_strided);

}  // namespace
}  // namespace whorl::kernels
#endif
