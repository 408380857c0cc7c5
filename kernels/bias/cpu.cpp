#include <whorl/kernels/bias/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/bias/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

void add_bias(const bias::Add& args) {
  const cpu::ChannelRows rows(args.y.shape.cells(), args.y.shape.c);
  const std::vector<float> biases = rows.repeat([&](Index channel) { return args.bias.as()[channel]; });
  parallel_rows(rows, [args, bias = biases.data()](Index row, Chunk chunk) HWY_ATTR {
    const Vector x = args.x.data != nullptr ? chunk.load(args.x.as() + row) : splat(0);
    chunk.store(x + chunk.load(bias), args.y.as() + row, args.y.accumulate);
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(bias::Add, add_bias);

}  // namespace
}  // namespace whorl::kernels
#endif
