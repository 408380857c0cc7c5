#include <whorl/kernels/conv/cpu/gemm_problem.h>

namespace whorl::kernels::implicit_gemm {
namespace {

/// Returns a / b rounded down, for `a` of either sign.
Index floor_of(Index a, Index b) { return a >= 0 ? a / b : -divide_up(-a, b); }
Index ceiling_of(Index a, Index b) { return -floor_of(-a, b); }

}  // namespace

GemmProblem GemmProblem::forward(const conv::Window& window, const Shape& x, const Shape& w, const Shape& y) {
  return {.input = x,
          .result = y,
          .weights = w,
          .taps = w.space(),
          .stride = window.stride,
          .origin = each_axis([&](int axis) { return -window.padding[axis]; }),
          .outputs = y.space()};
}

GemmProblem GemmProblem::backward(const conv::Window& window, const Shape& dy, const Shape& w, const Shape& dx) {
  GemmProblem problem{.input = dy, .result = dx, .weights = w, .transposed = true, .phases = window.stride};
  for (int axis = 0; axis < 3; ++axis) {
    // Cell i of dx reads cell o of dy through weight i + padding - o * stride. Of the ways to group the cells of dx
    // into outputs, take the first with the shortest window.
    const Index stride = window.stride[axis];
    for (Index shift = 0; shift < stride; ++shift) {
      const Index reach = window.padding[axis] - shift;
      const Index origin = ceiling_of(reach - (w.space()[axis] - 1), stride);
      const Index taps = floor_of(reach + stride - 1, stride) - origin + 1;
      if (shift > 0 && taps >= problem.taps[axis]) continue;
      problem.taps[axis] = taps;
      problem.origin[axis] = origin;
      problem.outputs[axis] = divide_up(dx.space()[axis] + shift, stride);
      problem.first_result[axis] = -shift;
      problem.first_weight[axis] = reach - origin * stride;
    }
  }
  return problem;
}

GemmProblem GemmProblem::folded(Index times) const {
  GemmProblem wide = *this;
  wide.x_fold = times;
  wide.taps[2] += (times - 1) * stride[2];
  wide.stride[2] *= times;
  wide.outputs[2] = divide_up(outputs[2], times);
  return wide;
}

GemmProblem::Column GemmProblem::column(Index index) const {
  const Index channel = index % result.c;
  const Index cell = index / result.c;
  const Extent phase{cell / (phases[1] * phases[2]) % phases[0], cell / phases[2] % phases[1], cell % phases[2]};
  const Index filter_size = weights.size() / weights.n;
  const Extent weight_step{weights.h * weights.w * weights.c, weights.w * weights.c, weights.c};

  Column column{.first = channel * (transposed ? 1 : filter_size), .channel_step = transposed ? filter_size : 1};
  for (int axis = 0; axis < 3; ++axis) {
    const Index kernel = weights.space()[axis];
    column.taps[axis] = {.count = kernel};
    column.tap_step[axis] = weight_step[axis];
    if (!transposed) continue;
    const Index at_tap_zero = first_weight[axis] + phase[axis];
    const Index first = std::max<Index>(0, ceiling_of(at_tap_zero - (kernel - 1), phases[axis]));
    column.taps[axis] = {.first = first, .count = std::max<Index>(0, floor_of(at_tap_zero, phases[axis]) + 1 - first)};
    column.first += (at_tap_zero - first * phases[axis]) * weight_step[axis];
    column.tap_step[axis] *= -phases[axis];
  }
  column.taps[2].first += cell / volume(phases) * (stride[2] / x_fold);
  return column;
}

}  // namespace whorl::kernels::implicit_gemm
