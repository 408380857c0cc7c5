#include <whorl/kernels/reference.h>
#include <whorl/kernels/upsample/op.h>

#include <cmath>

namespace whorl::kernels::upsample {
namespace {

/// Where an output cell lies among the input cells.
double position(Method method, double output, double inputs, double outputs) {
  if (method == Method::nearest) return std::floor(output * inputs / outputs);
  if (method == Method::linear_corners) return outputs > 1 ? output * (inputs - 1) / (outputs - 1) : 0;
  return std::clamp((output + 0.5) * inputs / outputs - 0.5, 0.0, inputs - 1);
}

template <class Visit>
void for_each_pair(Method method, const Cutout& cutout, const View& x, const View& y, const Visit& visit) {
  for_each_value(y.shape, [&](Index sample, const Extent& output, Index channel) {
    for_each_cell({2, 2, 2}, [&](const Extent& corner) {
      Extent input{};
      double weight = 1;
      for (int axis = 0; axis < 3; ++axis) {
        const bool is_cut = axis == cutout.axis;
        const double place =
            position(method, static_cast<double>(output[axis] + (is_cut ? cutout.held_outputs.first : 0)),
                     static_cast<double>(is_cut ? cutout.inputs : x.shape.space()[axis]),
                     static_cast<double>(is_cut ? cutout.outputs : y.shape.space()[axis])) -
            static_cast<double>(is_cut ? cutout.first_input : 0);
        input[axis] = static_cast<Index>(place) + corner[axis];
        weight *= 1 - std::abs(place - static_cast<double>(input[axis]));
      }
      if (weight > 0) visit(at(x, sample, input, channel), weight, at(y, sample, output, channel));
    });
  });
}

void forward(const Forward& args, const Context& /*context*/) {
  start_sum(args.y);
  for_each_pair(args.method, args.cutout, args.x, args.y, [](double x, double weight, double& y) { y += weight * x; });
}

void backward(const Backward& args, const Context& /*context*/) {
  start_sum(args.dx);
  for_each_pair(args.method, args.cutout, args.dx, args.dy,
                [](double& dx, double weight, double dy) { dx += weight * dy; });
}

const Register forward_row(reference(forward));
const Register backward_row(reference(backward));

}  // namespace
}  // namespace whorl::kernels::upsample
