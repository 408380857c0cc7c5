#include <whorl/kernels/depthwise/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::depthwise {
namespace {

Extent cell_under(const Window& window, const Extent& cell, const Extent& tap) {
  return each_axis([&](int axis) { return cell[axis] * window.stride[axis] + tap[axis] * window.dilation[axis]; });
}

void forward(const Forward& args, const Context& /*context*/) {
  start_sum(args.y);
  const Extent taps = args.w.shape.space();
  for_each_value(args.y.shape, [&](Index sample, const Extent& cell, Index channel) {
    for_each_cell(taps, [&](const Extent& tap) {
      const Extent weight = each_axis([&](int axis) { return args.flipped ? taps[axis] - 1 - tap[axis] : tap[axis]; });
      at(args.y, sample, cell, channel) +=
          at(args.w, 0, weight, channel) * at(args.x, sample, cell_under(args.window, cell, tap), channel);
    });
  });
}

void backward_weights(const BackwardWeights& args, const Context& /*context*/) {
  start_sum(args.dw);
  for_each_value(args.dy.shape, [&](Index sample, const Extent& cell, Index channel) {
    for_each_cell(args.dw.shape.space(), [&](const Extent& tap) {
      at(args.dw, 0, tap, channel) +=
          at(args.dy, sample, cell, channel) * at(args.x, sample, cell_under(args.window, cell, tap), channel);
    });
  });
}

const Register forward_row(reference(forward));
const Register backward_weights_row(reference(backward_weights));

}  // namespace
}  // namespace whorl::kernels::depthwise
