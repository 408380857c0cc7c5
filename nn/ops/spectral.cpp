// A complex array has an axis of length 2 for its real and imaginary parts. Each transform takes that axis from just
// after the space axis and leaves it just before, where the next transform finds it.
#include <whorl/kernels/fourier/op.h>
#include <whorl/kernels/matmul/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/slicing.h>
#include <whorl/nn/ops/spectral.h>
#include <whorl/nn/ops/strided.h>

#include <cmath>

namespace whorl::nn {
namespace {

/// Reads x as (outer, middle, inner), and applies the basis or its inverse to the middle axis.
Tensor fourier_transform(const Tensor& x, kernels::fourier::Basis basis, Index inner) {
  const Tensor matrix = x.wide_sibling(basis.shape());
  basis.matrix = matrix;
  kernels::run(basis);
  const bool inverts = basis.is_for_inverse;
  const Index inputs = inverts ? matrix.shape().w : matrix.shape().c;
  const Shape from{.n = x.size() / inputs / inner, .w = inputs, .c = inner};
  const Shape to{.n = from.n, .w = matrix.size() / inputs, .c = inner};
  const auto multiply = [matrix](bool transposes, const Tensor& b, const Output& c) {
    kernels::run(kernels::matmul::Product{
        .a = matrix, .transpose_a = transposes, .b = b, .c = c, .batches = c.shape.n, .shares_a = true});
  };
  const Tensor input = reshape(x, from);
  const Tensor y = x.sibling(to);
  multiply(inverts, input, y);
  return record_by_sample(
      y, {input}, [multiply, inverts, dx = Gradient(input)](const Tensor& dy) { multiply(!inverts, dy, dx.output()); });
}

/// Multiplies each frequency's channels by its matrix. x is (samples, part, frequency, channel), and so is the result.
Tensor mix_frequencies(const Tensor& x, Index samples, const Tensor& weights) {
  const Index count = weights.shape().n;
  const Index inputs = weights.shape().w;
  const Index outputs = weights.shape().c / 2;
  const Tensor by_frequency = gather_view(x, permutation_of({2 * samples, count, inputs}, {1, 0, 2}),
                                          {.n = count, .w = 2 * samples, .c = inputs});
  const Tensor products =
      gather_view(bmm(by_frequency, weights), permutation_of({count, samples, 4, outputs}, {1, 2, 0, 3}),
                  {.n = samples, .h = 4, .w = count, .c = outputs});
  const auto [real_real, real_imaginary, imaginary_real, imaginary_imaginary] = chunk<4>(products, Axis::h);
  return cat({real_real - imaginary_imaginary, real_imaginary + imaginary_real}, Axis::h);
}

Index frequencies_of(int dimensions, const Extent& modes) {
  require(dimensions >= 1 && dimensions <= 3, "spectral_conv: expected 1 to 3 dimensions, not {}.", dimensions);
  require_positive("spectral_conv", "number of modes", modes);
  return modes[2] * (dimensions > 1 ? 2 * modes[1] : 1) * (dimensions > 2 ? 2 * modes[0] : 1);
}

}  // namespace

Tensor spectral_conv(const Tensor& x, const Tensor& weights, int dimensions, const Extent& modes) {
  require_together("spectral_conv", x, weights);
  require_whole_field("spectral_conv", x);
  const Index outputs = weights.shape().c / 2;
  const Shape wanted{.n = frequencies_of(dimensions, modes), .w = x.shape().c, .c = 2 * outputs};
  require(weights.shape() == wanted, "spectral_conv: for the input {}, expected weights of shape {}, not {}.",
          x.shape(), wanted, weights.shape());
  const Extent size = x.shape().space();
  const auto basis_of = [&](int axis, bool is_for_inverse) {
    return kernels::fourier::Basis{
        .length = size[axis], .modes = modes[axis], .is_real = axis == 2, .is_for_inverse = is_for_inverse};
  };

  Tensor y = x;
  Index frequencies = 1;
  for (int axis = 2; axis >= 0; --axis) {
    const bool is_transformed = axis >= 3 - dimensions;
    require(is_transformed ? modes[axis] <= size[axis] / 2 + (axis == 2 ? 1 : 0) : size[axis] == 1,
            "spectral_conv: a field of {} does not have {} modes in {} dimensions.", to_string(size),
            to_string(modes, dimensions), dimensions);
    if (!is_transformed) continue;
    y = fourier_transform(y, basis_of(axis, false), frequencies * x.shape().c);
    frequencies *= basis_of(axis, false).frequencies();
  }
  y = mix_frequencies(y, x.shape().n, weights);
  for (int axis = 3 - dimensions; axis < 3; ++axis) {
    frequencies /= basis_of(axis, true).frequencies();
    y = fourier_transform(y, basis_of(axis, true), frequencies * outputs);
  }
  return reshape(y, x.shape().with_channels(outputs));
}

Tensor multiply_along(const Tensor& matrix, const Tensor& x, int axis) {
  require_together("multiply_along", matrix, x);
  require_whole_field("multiply_along", x);
  const Extent size = x.shape().space();
  const Index length = size.at(axis);
  require(matrix.shape() == Shape{.n = length, .c = length}, "multiply_along: {} is no matrix for axis {} of {}.",
          matrix.shape(), axis, x.shape());
  const Index inner = x.shape().c * (axis < 2 ? size[2] : 1) * (axis < 1 ? size[1] : 1);
  const auto multiply = [=](bool transposes, View b, Output c) {
    const Index lines = b.size() / length / inner;
    // Lines that are contiguous are the rows of one matrix.
    b.shape = c.shape = inner == 1 ? Shape{.w = lines, .c = length} : Shape{.n = lines, .w = length, .c = inner};
    using kernels::matmul::Product;
    kernels::run(
        inner == 1
            ? Product{.a = b, .b = matrix, .transpose_b = !transposes, .c = c}
            : Product{.a = matrix, .transpose_a = transposes, .b = b, .c = c, .batches = lines, .shares_a = true});
  };
  const Tensor y = x.sibling(x.shape());
  if (x.size() > 0) multiply(false, x, y);
  return record_by_sample(y, {x}, [multiply, dx = Gradient(x)](const Tensor& dy) {
    if (const Output output = dx.output(); dy.size() > 0) multiply(true, dy, output);
  });
}

SpectralConv::SpectralConv(Index inputs, Index outputs, int dimensions, const Extent& modes)
    : dimensions_(dimensions),
      modes_(modes),
      weight_(declare("weight", {.shape = {.n = frequencies_of(dimensions, modes), .w = inputs, .c = 2 * outputs},
                                 .stored_axes = 3,
                                 .spread = 1 / std::sqrt(2 * static_cast<float>(inputs))})) {
  require(inputs > 0 && outputs > 0, "SpectralConv: cannot turn {} channels into {}.", inputs, outputs);
}

}  // namespace whorl::nn
