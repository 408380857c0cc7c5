#include <whorl/kernels/cpu/resample.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/cpu/resample.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using cpu::AxisTaps;

/// Blends the input rows that one output row reads. They are contiguous, so every lane is busy.
void blend_rows(std::span<const AxisTaps::Tap> along_z, std::span<const AxisTaps::Tap> along_y, const View& in,
                Index sample, std::span<float> blend) {
  if (along_z.empty() || along_y.empty()) std::ranges::fill(blend, 0.F);
  bool started = false;
  for (const auto& z : along_z) {
    for (const auto& y : along_y) {
      const float* row = in.as() + in.shape.offset(sample, z.input, y.input, 0);
      const Vector weight = splat(z.weight * y.weight);
      for_chunks({.count = std::ssize(blend)},
                 [=](Chunk chunk) HWY_ATTR { chunk.store(weight * chunk.load(row), blend.data(), started); });
      started = true;
    }
  }
}

void resample_row(const AxisTaps& along_x, const float* blend, Index width, Index channels, float* out,
                  bool accumulate) {
  for (Index x = 0; x < width; ++x, out += channels) {
    const auto taps = along_x[x];
    Index channel = 0;
    for (; channel + lanes <= channels; channel += lanes) {
      const Chunk chunk{.first = channel, .end = channel + lanes};
      Vector sum = hn::Zero(floats);
      for (const auto& tap : taps) sum = hn::MulAdd(splat(tap.weight), chunk.load(blend + tap.input * channels), sum);
      chunk.store(sum, out, accumulate);
    }
    for (; channel < channels; ++channel) {
      float sum = 0;
      for (const auto& tap : taps) sum += tap.weight * blend[tap.input * channels + channel];
      put(out[channel], sum, accumulate);
    }
  }
}

void resample_rows(const Axes<AxisTaps>& taps, const View& in, const Output& out) {
  const Shape shape = out.shape;
  const Index row_length = shape.w * shape.c;
  cpu::parallel_ranges(shape.n * shape.d * shape.h, row_length, [&](Range rows, int /*worker*/) HWY_ATTR {
    std::vector<float> blend(in.shape.w * shape.c);
    for (Index row = rows.first; row < rows.end(); ++row) {
      blend_rows(taps[0][row / shape.h % shape.d], taps[1][row % shape.h], in, row / (shape.d * shape.h), blend);
      resample_row(taps[2], blend.data(), shape.w, shape.c, out.as() + row * row_length, out.accumulate);
    }
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(resample_rows);

void cpu::apply_taps(const Axes<AxisTaps>& taps, const View& in, const Output& out) {
  HWY_DYNAMIC_DISPATCH(resample_rows)(taps, in, out);
}

}  // namespace whorl::kernels
#endif
