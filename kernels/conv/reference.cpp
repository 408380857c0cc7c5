#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::conv {
namespace {

/// Calls `visit(x, w, y)` for the three values of every product in the convolution.
template <class Visit>
void for_each_product(const Window& window, const View& x, const View& w, const View& y, const Visit& visit) {
  for_each_value(y.shape, [&](Index sample, const Extent& output, Index k) {
    for_each_cell(w.shape.space(), [&](const Extent& tap) {
      Extent input{};
      for (int axis = 0; axis < 3; ++axis) {
        input[axis] = output[axis] * window.stride[axis] - window.padding[axis] + tap[axis];
        if (input[axis] < 0 || input[axis] >= x.shape.space()[axis]) return;
      }
      for (Index c = 0; c < x.shape.c; ++c) visit(at(x, sample, input, c), at(w, k, tap, c), at(y, sample, output, k));
    });
  });
}

void forward(const Forward& args, const Context& /*context*/) {
  start_sum(args.y);
  for_each_product(args.window, args.x, args.w, args.y, [](double x, double w, double& y) { y += x * w; });
}

void backward_data(const BackwardData& args, const Context& /*context*/) {
  start_sum(args.dx);
  for_each_product(args.window, args.dx, args.w, args.dy, [](double& dx, double w, double dy) { dx += dy * w; });
}

void backward_weights(const BackwardWeights& args, const Context& /*context*/) {
  start_sum(args.dw);
  for_each_product(args.window, args.x, args.dw, args.dy, [](double x, double& dw, double dy) { dw += dy * x; });
}

const Register forward_row(reference(forward));
const Register backward_data_row(reference(backward_data));
const Register backward_weights_row(reference(backward_weights));

}  // namespace
}  // namespace whorl::kernels::conv
