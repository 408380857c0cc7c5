#include <whorl/kernels/noise/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/noise/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/activation/functions-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

constexpr Index noise_columns = noise::Draw::columns;
using NoiseBlock = std::array<float, 4 * noise_columns>;

NoiseBlock draw_block(const noise::Draw& args, Index first) {
  NoiseBlock block;
  for (Index column = 0; column < noise_columns; ++column) {
    const std::array<std::uint32_t, 4> bits = args.column_at(first + column);
    for (int row = 0; row < 4; ++row) block[row * noise_columns + column] = noise::to_uniform(bits[row]);
  }
  if (args.kind == noise::Kind::bernoulli) {
    for (float& value : block) value = value < args.probability ? 1 : 0;
  }
  for (Index pair = 0; pair < 2 && args.kind == noise::Kind::normal; ++pair) {
    float* const even = &block[2 * pair * noise_columns];
    float* const odd = even + noise_columns;
    for_chunks({.count = noise_columns}, [&](Chunk chunk) HWY_ATTR {
      const Vector radius = hn::Sqrt(splat(-2) * hn::Log(floats, chunk.load(even)));
      const Vector angle = splat(2 * std::numbers::pi_v<float>) * chunk.load(odd);
      chunk.store(radius * hn::Cos(floats, angle), even);
      chunk.store(radius * hn::Sin(floats, angle), odd);
    });
  }
  return block;
}

void draw_noise(const noise::Draw& args) {
  constexpr Index cost = 8;
  cpu::parallel_ranges(args.y.size(), cost, [&](Range range, int /*worker*/) HWY_ATTR {
    for (Index i = range.first; i < range.end();) {
      const Index place = args.place_of(i);
      const Index skipped = place % (4 * noise_columns);
      const Index count = std::min({range.end() - i, args.run - i % args.run, 4 * noise_columns - skipped});
      std::copy_n(draw_block(args, place - skipped).data() + skipped, count, args.y.as() + i);
      i += count;
    }
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(noise::Draw, draw_noise);

}  // namespace
}  // namespace whorl::kernels
#endif
