// The fused convolutions as the kernels that they stand for. This is how cuDNN competes for them, and how any
// variant of conv can run inside a model.
#include <whorl/core/tensor.h>
#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/norm/op.h>

namespace whorl::kernels::fused {
namespace {

Tensor temporary(const Shape& shape, const View& like) { return Tensor::empty(shape, like.device, like.dtype); }

/// The stage's result, for as long as this lives.
struct Prepared {
  explicit Prepared(const Stage& stage) : values(stage.x) {
    if (stage.does_nothing()) return;
    memory = temporary(stage.shape(), stage.x);
    values = memory;
    run(Prepare{.stage = stage, .y = values});
  }

  Tensor memory;
  View values;
};

void forward(const Conv& args, const Context& /*context*/) {
  run(conv::Forward{.window = args.window, .x = Prepared(args.stage).values, .w = args.w, .y = args.y});
  const Index channels = args.y.shape.c;
  if (!args.ending.does_nothing()) {
    run(Finish{.x = args.y, .ending = args.ending, .y = args.y, .sums = args.sums});
  } else if (args.sums.present()) {
    run(norm::Moments{.layout = {.channels = channels, .groups = channels}, .x = args.y, .sums = args.sums});
  }
}

void backward_data(const ConvBackwardData& args, const Context& /*context*/) {
  const Tensor apart = args.dz.accumulate ? temporary(args.dz.shape, args.dz) : Tensor();
  const View dy = apart.defined() ? apart.view() : View(args.dz);
  run(conv::BackwardData{.window = args.window, .dy = args.dy, .w = args.w, .dx = {dy}});
  run(PrepareGradient{.stage = args.stage, .dy = dy, .dz = args.dz, .sums = args.sums});
}

void backward_weights(const ConvBackwardWeights& args, const Context& /*context*/) {
  run(conv::BackwardWeights{.window = args.window, .x = Prepared(args.stage).values, .dy = args.dy, .dw = args.dw});
}

template <class Args>
struct Composed {
  explicit Composed(void (*run)(const Args&, const Context&)) noexcept
      : on_cpu({.name = "composed", .run = run, .preference = -1, .role = Role::composite}),
        on_gpu({.name = "composed", .target = Target::cuda, .run = run, .preference = 2, .role = Role::composite}) {}

  Register<Args> on_cpu;
  Register<Args> on_gpu;
};

const Composed forward_rows(forward);
const Composed backward_data_rows(backward_data);
const Composed backward_weights_rows(backward_weights);

}  // namespace
}  // namespace whorl::kernels::fused
