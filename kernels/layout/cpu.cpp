#include <whorl/kernels/host_device.h>
#include <whorl/kernels/layout/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/layout/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

void copy_channels(const layout::CopyChannels& args) {
  cpu::parallel_ranges(args.from.shape.cells(), args.count, [&](Range cells, int /*worker*/) HWY_ATTR {
    for (Index cell = cells.first; cell < cells.end(); ++cell) {
      const float* from = args.from.as() + cell * args.from.shape.c + args.from_channel;
      float* to = args.to.as() + cell * args.to.shape.c + args.to_channel;
      for_chunks({.count = args.count},
                 [&](Chunk chunk) HWY_ATTR { chunk.store(chunk.load(from), to, args.to.accumulate); });
    }
  });
}

// One side is a handful of channels, so plain loops touch only a few streams of memory.
void transpose(const layout::Transpose& args) {
  cpu::parallel_ranges(args.x.size() / args.rows, args.rows, [&](Range columns, int /*worker*/) {
    for (Index column = columns.first; column < columns.end(); ++column) {
      const float* from = args.x.as() + column / args.columns * args.rows * args.columns + column % args.columns;
      float* to = args.y.as() + column * args.rows;
      for (Index row = 0; row < args.rows; ++row) put(to[row], from[row * args.columns], args.y.accumulate);
    }
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(layout::CopyChannels, copy_channels);
WHORL_REGISTER_SIMD(layout::Transpose, transpose);

}  // namespace
}  // namespace whorl::kernels
#endif
