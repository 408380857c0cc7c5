// The "composed" variant of the fused convolutions, which runs the separate kernels one after another. This lets cuDNN,
// or any other variant of the plain convolution, run inside a fused layer.
#include <whorl/core/tensor.h>
#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/layout/op.h>
#include <whorl/kernels/norm/op.h>
#include <whorl/kernels/pad/op.h>

#include <utility>

namespace whorl::kernels::fused {
namespace {

constexpr activation::Function silu{.kind = activation::Kind::silu};

/// Either an operand, or a temporary that this struct owns.
struct Field {
  View values;
  Tensor memory;

  static Field like(const View& other, const Shape& shape) {
    const Tensor memory = Tensor::empty(shape, other.device, other.dtype);
    return {.values = memory, .memory = memory};
  }
};

Field result_of(const Stage& stage) {
  if (stage.does_nothing()) return {stage.x};
  Field y = Field::like(stage.x, stage.shape());
  if (stage.silu) {
    run(activation::Forward{.function = silu, .x = stage.x, .y = y.values});
  } else {
    run(Prepare{.stage = stage, .y = y.values});
  }
  return y;
}

Field result_of(const Input& input) {
  if (!input.is_joined()) return result_of(input.first);
  Field y = Field::like(input.first.x, input.shape());
  Index first = 0;
  for (const Stage& stage : {input.first, input.second}) {
    const Index count = stage.x.shape.c;
    run(layout::CopyChannels{.count = count, .from = result_of(stage).values, .to = {y.values}, .to_channel = first});
    first += count;
  }
  return y;
}

/// The plain convolutions pad with zeros, so other boundary conditions need a padded copy of x. Operands are named as
/// in conv/op.h.
class PaddedConv {
 public:
  PaddedConv(const Geometry& geometry, const Shape& x, const Shape& w, const Shape& y)
      : window_(geometry.window), edges_{.boundaries = geometry.boundaries} {
    Extent size = x.space();
    for (int axis = 0; axis < 3; ++axis) {
      if (geometry.boundaries[axis] == Boundary::zero) continue;
      edges_.before[axis] = std::exchange(window_.padding[axis], 0);
      size[axis] = (y.space()[axis] - 1) * window_.stride[axis] + w.space()[axis];
    }
    padded_ = x.with_space(size);
  }

  void forward(const View& x, const View& w, const Output& y) const {
    run(conv::Forward{.window = window_, .x = padded(x).values, .w = w, .y = y});
  }

  void backward_data(const View& dy, const View& w, const Output& dx) const {
    if (!pads()) {
      run(conv::BackwardData{.window = window_, .dy = dy, .w = w, .dx = dx});
      return;
    }
    const Field wide = Field::like(dx, padded_);
    run(conv::BackwardData{.window = window_, .dy = dy, .w = w, .dx = {wide.values}});
    run(pad::Backward{.edges = edges_, .dy = wide.values, .dx = dx});
  }

  void backward_weights(const View& x, const View& dy, const Output& dw) const {
    run(conv::BackwardWeights{.window = window_, .x = padded(x).values, .dy = dy, .dw = dw});
  }

 private:
  bool pads() const { return edges_.boundaries != Boundaries{}; }

  Field padded(const View& x) const {
    if (!pads()) return {x};
    Field y = Field::like(x, padded_);
    run(pad::Forward{.edges = edges_, .x = x, .y = {y.values}});
    return y;
  }

  conv::Window window_;
  pad::Edges edges_;
  Shape padded_;
};

void convolve(const Geometry& geometry, bool transposed, const View& from, const View& w, const Output& to) {
  if (transposed) {
    PaddedConv(geometry, to.shape, w.shape, from.shape).backward_data(from, w, to);
  } else {
    PaddedConv(geometry, from.shape, w.shape, to.shape).forward(from, w, to);
  }
}

void forward(const Conv& args, const Context& /*context*/) {
  convolve(args.geometry, args.geometry.transposed, result_of(args.input).values, args.w, args.y);
  const Index channels = args.y.shape.c;
  if (!args.epilogue.does_nothing()) {
    run(Finish{.x = args.y, .epilogue = args.epilogue, .y = args.y, .sums = args.sums});
  } else if (args.sums.present()) {
    run(norm::Moments{.layout = {.channels = channels, .groups = channels}, .x = args.y, .sums = args.sums});
  }
}

void backward_data(const ConvBackwardData& args, const Context& /*context*/) {
  const bool transposed = !args.geometry.transposed;
  if (!args.stage.x.present()) {
    convolve(args.geometry, transposed, args.dy, args.w, args.dz);
    return;
  }
  const Field dy = args.dz.accumulate ? Field::like(args.dz, args.dz.shape) : Field{args.dz};
  convolve(args.geometry, transposed, args.dy, args.w, {dy.values});
  if (args.stage.silu) {
    run(activation::Backward{.function = silu, .saved = args.stage.x, .dy = dy.values, .dx = args.dz});
  } else {
    run(PrepareGradient{.stage = args.stage, .dy = dy.values, .dz = args.dz, .sums = args.sums});
  }
}

void backward_weights(const ConvBackwardWeights& args, const Context& /*context*/) {
  const Field input = result_of(args.input);
  const auto [x, dy] = args.geometry.transposed ? std::pair(args.dy, input.values) : std::pair(input.values, args.dy);
  PaddedConv(args.geometry, x.shape, args.dw.shape, dy.shape).backward_weights(x, dy, args.dw);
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
