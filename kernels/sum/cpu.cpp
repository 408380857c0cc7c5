#include <whorl/kernels/host_device.h>
#include <whorl/kernels/sum/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/sum/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

void sum_channels(const sum::Channels& args) {
  const cpu::ChannelRows rows(args.x.shape.cells(), args.x.shape.c);
  const std::vector<double> sums = sum_by_channel<1>(rows, [args](Index row, Chunk chunk) HWY_ATTR {
    const Vector x = chunk.load(args.x.as() + row);
    return std::array{args.squared ? x * x : x};
  });
  for (Index c = 0; c < args.x.shape.c; ++c) put(args.sums.as()[c], static_cast<float>(sums[c]), args.sums.accumulate);
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(sum::Channels, sum_channels);

}  // namespace
}  // namespace whorl::kernels
#endif
