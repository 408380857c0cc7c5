// The CPU's fused kernels that contain no convolution.
#include <whorl/kernels/fused/cpu_rows.h>
#include <whorl/kernels/pool/window.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/fused/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/fused/pooling-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using fused::Resize;

void prepare(const fused::Prepare& args) {
  if (args.stage.resize != Resize::max_pool) {
    cpu::copy_rows(args.y.shape, *fused::stage_source(args.stage), *fused::field_sink({args.y}));
    return;
  }
  const PoolingWindows windows(args.stage);
  windows.for_each_row([&](Index row, int /*task*/) HWY_ATTR {
    windows.for_each_argmax(row, [y = args.y.as(), slope = args.stage.slope](Index cell, Index /*window*/, Chunk chunk,
                                                                             const Argmax& argmax)
                                     HWY_ATTR { chunk.store(leaky(argmax.z, slope), y + cell); });
  });
}

void pooling_gradient(const fused::PrepareGradient& args) {
  const PoolingWindows windows(args.stage);
  NormSums sums(args.stage.x.shape, args.sums);
  const Index length = args.dy.shape.w * args.dy.shape.c;
  windows.for_each_row([&](Index row, int task) HWY_ATTR {
    std::vector<float> buffer(2 * length);
    float* const gradients = buffer.data();
    float* const maxima = gradients + length;
    windows.for_each_argmax(row, [&](Index cell, Index window, Chunk chunk, const Argmax& argmax) HWY_ATTR {
      const Vector gradient = chunk.load(args.dy.as() + cell) * leaky_derivative(argmax.z, args.stage.slope);
      chunk.store(gradient, gradients + (cell - row * length));
      chunk.store(argmax.x, maxima + (cell - row * length));
      if (!args.dz.present()) return;
      windows.scatter(argmax, gradient, [&](Index tap, Vector dz) HWY_ATTR {
        chunk.store(dz, args.dz.as() + window + tap, args.dz.accumulate);
      });
    });
    sums.add(gradients, maxima, length, task);
  });
  sums.write(args.stage.statistics);
}

void prepare_gradient(const fused::PrepareGradient& args) {
  const fused::Stage& stage = args.stage;
  if (stage.resize == Resize::max_pool) {
    pooling_gradient(args);
  } else if (stage.resize == Resize::none) {
    cpu::copy_rows(stage.x.shape, *fused::field_source(args.dy), *fused::backward_sink(stage, args.dz, args.sums));
  } else {
    const fused::Stage norm_alone{
        .x = stage.x, .statistics = stage.statistics, .weight = stage.weight, .bias = stage.bias};
    cpu::copy_rows(stage.x.shape, *fused::upsampling_gradient(stage, args.dy),
                   *fused::backward_sink(norm_alone, args.dz, args.sums));
  }
}

void prepare_backward(const fused::PrepareBackward& args) {
  const fused::Stage& stage = args.stage;
  const StageNorm norm(stage);
  const Index channels = stage.x.shape.c;
  const float* reciprocal = stage.statistics.as() + channels;
  const auto tilts =
      norm.rows().repeat([&](Index c) { return reciprocal[c] * reciprocal[c] * args.means.as()[channels + c]; });
  const auto levels = norm.rows().repeat([&](Index c) { return reciprocal[c] * args.means.as()[c]; });
  // dx = dz * gain - (x - mean) * tilt - level
  const auto store = [x = stage.x.as(), dx = args.dx, affine = norm.affine(), tilt = tilts.data(),
                      level = levels.data()](Index place, Chunk chunk, Vector dz) HWY_ATTR {
    const Vector centred = chunk.load(x + place) - chunk.load(affine.mean);
    const Vector direct = hn::MulSub(dz, chunk.load(affine.gain), chunk.load(level));
    chunk.store(hn::NegMulAdd(centred, chunk.load(tilt), direct), dx.as() + place, dx.accumulate);
  };
  const float* dy = args.dy.as();
  const float slope = stage.slope;

  if (stage.resize == Resize::none) {
    parallel_rows(norm.rows(), [=, x = stage.x.as(), z = norm.affine()](Index row, Chunk chunk) HWY_ATTR {
      store(row, chunk, chunk.load(dy + row) * leaky_derivative(z(chunk.load(x + row), chunk), slope));
    });
    return;
  }
  const PoolingWindows windows(stage);
  windows.for_each_row([&](Index row, int /*task*/) HWY_ATTR {
    windows.for_each_argmax(row, [=, &windows](Index cell, Index window, Chunk chunk, const Argmax& argmax) HWY_ATTR {
      windows.scatter(argmax, chunk.load(dy + cell) * leaky_derivative(argmax.z, slope),
                      [&](Index tap, Vector dz) HWY_ATTR { store(window + tap, chunk, dz); });
    });
  });
}

void finish(const fused::Finish& args) {
  cpu::copy_rows(args.x.shape, *fused::field_source(args.x), *fused::epilogue_sink(args.epilogue, {args.y}, args.sums));
}

void finish_backward(const fused::FinishBackward& args) {
  const cpu::ChannelRows rows(args.dy.shape.cells(), args.dy.shape.c);
  with_derivative(args.function, [&](const auto& derivative) HWY_ATTR {
    const std::vector<double> sums = sum_by_channel<1>(
        rows, [derivative, y = args.y.as(), dy = args.dy.as(), dx = args.dx.as()](Index row, Chunk chunk) HWY_ATTR {
          const Vector gradient = chunk.load(dy + row) * derivative(chunk.load(y + row));
          chunk.store(gradient, dx + row);
          return std::array{gradient};
        });
    for (Index c = 0; args.dbias.present() && c < args.dy.shape.c; ++c) {
      put(args.dbias.as()[c], static_cast<float>(sums[c]), args.dbias.accumulate);
    }
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(fused::Prepare, prepare);
WHORL_REGISTER_SIMD(fused::PrepareGradient, prepare_gradient);
WHORL_REGISTER_SIMD(fused::PrepareBackward, prepare_backward);
WHORL_REGISTER_SIMD(fused::Finish, finish);
WHORL_REGISTER_SIMD(fused::FinishBackward, finish_backward);

}  // namespace
}  // namespace whorl::kernels
#endif
