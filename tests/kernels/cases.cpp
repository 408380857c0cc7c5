#include <whorl/core/check.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/kernels/sum/op.h>
#include <whorl/kernels/table.h>
#include <whorl/nn/ops/convolve.h>
#include <whorl/tests/kernels/cases.h>
#include <whorl/whorl.h>

#include <numeric>

namespace whorl::test {
namespace {

using namespace nn;
using Cases = std::vector<Case>;

constexpr Boundaries all_of(Boundary boundary) { return {boundary, boundary, boundary}; }
constexpr Boundaries mixed{Boundary::periodic, Boundary::reflect, Boundary::replicate};

/// Planes, volumes and lines with odd sizes, channels that can and cannot be packed, and a batch with no samples.
const std::vector<Shape> fields{{2, 1, 7, 9, 1},  {3, 1, 5, 11, 3}, {2, 3, 5, 7, 17}, {2, 5, 4, 3, 16},
                                {1, 1, 1, 13, 4}, {0, 3, 4, 5, 3},  {1, 2, 2, 4, 24}, {2, 1, 1, 3, 264}};

/// A field large enough to be divided among several threads and blocks.
constexpr Shape large{2, 1, 37, 31, 8};

void add(Cases& cases, const std::string& name, std::vector<Shape> inputs, std::function<Tensor(const Tensors&)> op,
         bool differentiable = true) {
  // Fields come first, and have the cells of the first.
  const auto fields =
      std::ranges::find_if(inputs,
                           [&](const Shape& input) { return input.with_channels(1) != inputs[0].with_channels(1); }) -
      inputs.begin();
  cases.push_back({fmt::format("{} of {}", name, inputs[0]), std::move(inputs), std::move(op), differentiable,
                   static_cast<std::size_t>(fields)});
}

Tensor copy_of(const Tensor& x) { return scale(x, 1); }
Tensor positive(const Tensor& x) { return sigmoid(x); }

Tensor constant(const Tensor& like, float value) {
  Tensor scalar = like.sibling({});
  fill(scalar, value);
  return scalar;
}

Tensor four_tensors(const Tensor& like) {
  const Tensor table = like.sibling({.w = 4, .c = 2});
  table.assign(std::array<float, 8>{1, 1, 3, 0, 4, 1, 1e6, 1});
  return table;
}

/// With 1 piece the spread is that over time. With more it is no less than the squares, as in a real step.
Tensor noise_step(const Tensors& in, Index first, float pieces) {
  namespace steps = kernels::optimizer;
  const Tensor gradients = copy_of(in[0]);
  const Tensor table = four_tensors(gradients);
  const steps::Tensors layers{table, first};
  const auto per_layer = [&](const std::array<float, 4>& values) {
    const Tensor numbers = table.sibling({.c = 4});
    numbers.assign(values);
    return numbers;
  };
  const Tensor squares = per_layer({});
  const Tensor spread = per_layer({});
  const Tensor signal = per_layer({0, -90, 200, 3000});
  const Tensor variance = per_layer({0, 30, 50, 7000});
  const Tensor shares = per_layer({});
  kernels::run(steps::Lengths{layers, 1, gradients, {}, squares});
  kernels::run(steps::Lengths{layers, 2, gradients, {}, spread});
  kernels::run(steps::Lengths{layers, 0.5F, gradients, in[1], {spread.view(), true}});
  kernels::run(steps::Noise{8, pieces, 0.9F, 0.05F, constant(table, 4), squares, spread, signal, variance, shares});
  kernels::run(steps::Scale{layers, shares, gradients});
  const Tensor averages = scale(concatenate(signal, variance), 1e-3F);
  return concatenate(concatenate(averages, shares), reshape(gradients, {.c = gradients.size()}));
}

/// On a part of a buffer of four tensors, of which it may hold none of the first.
Tensor lamb_step(const Tensors& in, Index first) {
  namespace steps = kernels::optimizer;
  const Tensor direction = copy_of(in[0]);
  const Tensor mean = copy_of(in[1]);
  const Tensor mean_square = positive(in[2]);
  const Tensor weights = copy_of(in[3]);
  const Tensor table = four_tensors(weights);
  const Tensor squares = table.sibling(table.shape());
  kernels::run(steps::Direction{0.9, 0.999, 1e-8F, 0.1F, constant(weights, 3), weights, direction, mean, mean_square});
  kernels::run(steps::Lengths{{table, first}, 1, weights, {}, squares.alias({.c = 4})});
  kernels::run(steps::Lengths{{table, first}, 1, direction, {}, squares.alias({.c = 4}, 4)});
  kernels::run(steps::Lamb{{table, first}, constant(weights, 0.3F), squares, direction, weights});
  return concatenate(concatenate(mean, mean_square), weights);
}

void add_pointwise(Cases& cases, const Shape& x) {
  const Shape channels{.c = x.c};
  add(cases, "take_channels", {x.with_channels(x.c + 3)}, [count = x.c](const Tensors& in) {
    return nn::add(take_channels(in[0], 1, count), take_channels(in[0], 2, count));
  });
  add(cases, "relu", {x}, [](const Tensors& in) { return relu(in[0]); });
  add(cases, "leaky_relu", {x}, [](const Tensors& in) { return leaky_relu(in[0], 0.2F); });
  add(cases, "silu", {x}, [](const Tensors& in) { return silu(in[0]); });
  add(cases, "tanh", {x}, [](const Tensors& in) { return nn::tanh(in[0]); });
  add(cases, "sigmoid", {x}, [](const Tensors& in) { return sigmoid(in[0]); });
  add(cases, "saturated", {x}, [](const Tensors& in) {
    const Tensor huge = scale(in[0], 128);
    return nn::add(nn::add(silu(huge), nn::tanh(huge)), sigmoid(huge));
  });
  add(cases, "add", {x, x}, [](const Tensors& in) { return nn::add(in[0], in[1]); });
  add(cases, "multiply", {x, x}, [](const Tensors& in) { return multiply(in[0], in[1]); });
  add(cases, "square", {x}, [](const Tensors& in) { return multiply(in[0], in[0]); });
  add(cases, "scale", {x}, [](const Tensors& in) { return scale(in[0], -1.5F); });
  add(cases, "add_bias", {x, channels}, [](const Tensors& in) { return add_bias(in[0], in[1]); });
  add(cases, "channel_sums", {x}, [](const Tensors& in) { return channel_sums(in[0]); });
  add(cases, "sum", {x}, [](const Tensors& in) { return sum(in[0]); });
  add(cases, "concatenate", {x, x.with_channels(5)}, [](const Tensors& in) { return concatenate(in[0], in[1]); });
  add(cases, "regroup_channels", {x},
      [x](const Tensors& in) { return regroup_channels(in[0], std::max<Index>(x.n, 1)); });
  add(cases, "matmul", {x, {.w = x.c, .c = 19}}, [](const Tensors& in) { return matmul(in[0], in[1]); });
}

void add_losses(Cases& cases, const Shape& x) {
  add(cases, "mse", {x, x}, [](const Tensors& in) { return mse(in[0], in[1]); });
  add(cases, "mse alone", {x, x}, [](const Tensors& in) { return mse(in[0], in[1]); }, false);
  add(cases, "scaled mse", {x, x}, [](const Tensors& in) { return scale(mse(in[0], in[1]), 3); });
  add(cases, "huber against data", {x}, [x](const Tensors& in) {
    const Tensor target = in[0].wide_sibling(x);
    fill(target, 0.3F);
    return huber(in[0], target, 0.7F);
  });
  add(cases, "huber", {x, x}, [](const Tensors& in) { return huber(in[0], in[1], 0.7F); });
  add(cases, "masked mse", {x, x}, [x](const Tensors& in) {
    std::vector<float> thirds(x.size());
    for (std::size_t i = 0; i < thirds.size(); ++i) thirds[i] = i % 3 == 0 ? 0 : 1;
    const Tensor mask = in[0].wide_sibling(x);
    mask.assign(thirds);
    return mse(in[0], io::Batch{.target = in[1], .mask = mask, .global_values = 100});
  });
}

void add_norms(Cases& cases, const Shape& x) {
  const Shape c{.c = x.c};
  add(cases, "batch_norm", {x, c, c}, [](const Tensors& in) { return batch_norm(in[0], in[1], in[2]); });
  add(cases, "batch_norm off centre", {x, c, c}, [](const Tensors& in) {
    const Tensor offset = in[1].sibling(in[1].shape());
    fill(offset, 4);
    return batch_norm(add_bias(in[0], offset), in[1], in[2]);
  });
  cases.back().fields = 0;
  add(cases, "batch_norm in inference", {x, c, c}, [](const Tensors& in) {
    const BatchNormOptions options{.running_mean = in[1].sibling(in[1].shape()),
                                   .running_variance = in[1].sibling(in[1].shape()),
                                   .training = false};
    fill(options.running_mean, 0.3F);
    fill(options.running_variance, 1.7F);
    return batch_norm(in[0], in[1], in[2], options);
  });
  add(
      cases, "running statistics", {x, c, c},
      [](const Tensors& in) {
        const BatchNormOptions options{.running_mean = copy_of(in[1]), .running_variance = positive(in[2])};
        batch_norm(in[0], in[1], in[2], options);
        return concatenate(options.running_mean, options.running_variance);
      },
      false);
  for (const Index groups : {Index{1}, x.c % 2 == 0 ? 2 : x.c}) {
    add(cases, fmt::format("group_norm in {}", groups), {x, c, c},
        [groups](const Tensors& in) { return group_norm(in[0], groups, in[1], in[2]); });
  }
}

void add_resizing(Cases& cases, const Shape& x) {
  const auto where_there_is_room = [&](Extent wanted) {
    return each_axis([&](int axis) { return std::min(wanted[axis], x.space()[axis]); });
  };
  for (const Extent window : {where_there_is_room({2, 2, 2}), where_there_is_room({1, 3, 2})}) {
    add(cases, "max_pool", {x}, [window](const Tensors& in) { return max_pool(in[0], window); });
    add(cases, "average_pool", {x}, [window](const Tensors& in) { return average_pool(in[0], window); });
    add(cases, "upsample_nearest", {x}, [window](const Tensors& in) { return upsample_nearest(in[0], window); });
    add(cases, "upsample_linear", {x}, [window](const Tensors& in) { return upsample_linear(in[0], window); });
    add(cases, "upsample_linear to corners", {x},
        [window](const Tensors& in) { return upsample_linear(in[0], window, true); });
  }
  const Index deep = x.d > 1 ? 1 : 0;
  const Padding padding{.before = {deep, 2, 4}, .after = {2 * deep, 0, 1}};
  for (const Boundaries& boundaries : {all_of(Boundary::zero), all_of(Boundary::periodic), all_of(Boundary::reflect),
                                       all_of(Boundary::replicate), mixed}) {
    add(cases, "pad", {x}, [=](const Tensors& in) { return pad(in[0], padding, boundaries); });
  }
  add(cases, "crop", {x},
      [x](const Tensors& in) { return crop(in[0], {x.d / 2, x.h / 3, 1}, {1, x.h - x.h / 3, x.w - 2}); });
}

NormStep norm_of(const Tensors& in, std::size_t first) { return {in[first], in[first + 1]}; }

void add_fused(Cases& cases, const Shape& x) {
  const Shape c{.c = x.c};
  const Extent twice = each_axis([&](int axis) { return x.space()[axis] > 1 ? Index{2} : 1; });
  const Extent dividing =
      each_axis([&](int axis) { return x.space()[axis] % 2 == 0 ? 2 : std::gcd<Index>(x.space()[axis], 3); });
  for (const auto& [resize, factor] : {std::pair{Resize::none, twice},
                                       {Resize::upsample_to_corners, twice},
                                       {Resize::upsample_linear, {1, 1, 3}},
                                       {Resize::upsample_nearest, {1, 2, 1}},
                                       {Resize::max_pool, dividing}}) {
    add(cases, fmt::format("prepare with resize {}", static_cast<int>(resize)), {x, c, c},
        [resize, factor](const Tensors& in) {
          return prepare(in[0], {.norm = norm_of(in, 1), .resize = resize, .factor = factor, .slope = 0.2F});
        });
  }
  add(cases, "prepare without a norm", {x},
      [=](const Tensors& in) { return prepare(in[0], {.resize = Resize::max_pool, .factor = dividing, .slope = 0}); });
  add(cases, "prepare with a crop", {x}, [x](const Tensors& in) {
    const Extent size{x.d, 2 * x.h - 1, 3 * x.w - 2};
    return prepare(in[0], {.resize = Resize::upsample_nearest, .factor = {1, 2, 3}, .slope = 0.2F, .crop = size});
  });
  add(cases, "finish with SiLU", {x, c},
      [](const Tensors& in) { return finish(in[0], in[1], {.activation = {Activation::Kind::silu}}).values; });
  add(cases, "finish with a residual", {x, x}, [](const Tensors& in) {
    return finish(in[0], {}, {.residual = in[1], .activation = {Activation::Kind::tanh}}).values;
  });
  add(cases, "finish, then a norm", {x, c, c, c}, [](const Tensors& in) {
    const TensorWithStats y = finish(in[0], in[1], {.activation = Activation::leaky(0.5F), .measure = true});
    return nn::add(y.values, prepare(y, {.norm = norm_of(in, 2)}));
  });
}

void add_optimizers(Cases& cases, Index size) {
  using namespace kernels::optimizer;
  const Shape flat{.w = size};
  for (const float max_norm : {0.5F, 1e4F}) {
    add(
        cases, "clip", {flat},
        [max_norm](const Tensors& in) {
          Tensor gradients = copy_of(in[0]);
          const Tensor squared_norm = gradients.sibling({});
          kernels::run(kernels::sum::Channels{.x = gradients, .squared = true, .sums = squared_norm});
          kernels::run(Clip{.max_norm = max_norm, .squared_norm = squared_norm, .gradients = gradients});
          return gradients;
        },
        false);
  }
  for (const float momentum : {0.F, 0.9F}) {
    add(
        cases, "sgd", {flat, flat, flat},
        [momentum](const Tensors& in) {
          const Tensor velocity = copy_of(in[1]);
          const Tensor weights = copy_of(in[2]);
          kernels::run(kernels::optimizer::Sgd{momentum, 0.1F, constant(weights, 0.3F), in[0], velocity, weights});
          return concatenate(velocity, weights);
        },
        false);
  }
  for (const float step : {1.F, 7.F}) {
    add(
        cases, "adam", {flat, flat, flat, flat},
        [step](const Tensors& in) {
          const Tensor mean = copy_of(in[1]);
          const Tensor mean_square = positive(in[2]);
          const Tensor weights = copy_of(in[3]);
          kernels::run(kernels::optimizer::Adam{0.9, 0.999, 1e-8F, 0.1F, 0.2F, constant(weights, 0.3F),
                                                constant(weights, step), in[0], mean, mean_square, weights});
          return concatenate(concatenate(mean, mean_square), weights);
        },
        false);
  }
  for (const Index first : {0, 32}) {
    add(cases, "lamb", {flat, flat, flat, flat}, [first](const Tensors& in) { return lamb_step(in, first); }, false);
    add(
        cases, "noise", {flat, flat}, [first](const Tensors& in) { return noise_step(in, first, first == 0 ? 1 : 3); },
        false);
  }
  std::for_each(cases.end() - 10, cases.end(), [](Case& added) { added.fields = 0; });
}

struct ConvCase {
  Shape x;
  Index outputs;
  Extent kernel;
  ConvGeometry geometry;
};

constexpr Padding even(Extent cells) { return {.before = cells, .after = cells}; }

const std::vector<ConvCase> convolutions{
    {{2, 1, 7, 9, 1}, 1, {1, 3, 3}, {.padding = even({0, 1, 1})}},
    {{2, 1, 9, 31, 3}, 16, {1, 3, 3}, {.padding = even({0, 1, 1})}},
    {{2, 1, 9, 29, 16}, 3, {1, 3, 3}, {.padding = even({0, 1, 1})}},
    {{3, 1, 7, 11, 17}, 17, {1, 3, 3}, {.stride = {1, 2, 2}, .padding = even({0, 1, 1})}},
    {{2, 1, 5, 6, 32}, 70, {1, 3, 3}, {.padding = even({0, 1, 1})}},
    {{2, 1, 6, 7, 3}, 17, {1, 1, 1}, {}},
    {{2, 1, 7, 8, 3}, 4, {1, 1, 2}, {.stride = {1, 3, 3}}},  // skips cells
    {{2, 1, 16, 24, 2}, 7, {1, 8, 8}, {.stride = {1, 4, 4}, .padding = even({0, 2, 2})}},
    {{2, 1, 4, 5, 3}, 2, {1, 2, 3}, {.padding = {.before = {0, 3, 0}, .after = {0, 0, 4}}}},  // wider than the kernel
    {{2, 1, 1, 37, 3}, 5, {1, 1, 7}, {.padding = even({0, 0, 3})}},
    {{2, 5, 4, 7, 3}, 17, {3, 3, 3}, {.padding = even({1, 1, 1})}},
    {{2, 3, 5, 9, 4}, 4, {5, 5, 5}, {.padding = even({2, 2, 2})}},
    {{2, 4, 3, 5, 4}, 1, {5, 5, 5}, {.padding = even({2, 2, 2})}},
    {{2, 6, 5, 8, 4}, 8, {5, 5, 5}, {.stride = {2, 2, 2}, .padding = {.before = {1, 1, 1}, .after = {2, 2, 2}}}},
    {{1, 5, 7, 6, 17}, 3, {2, 3, 4}, {.stride = {1, 2, 3}, .padding = {.before = {1, 0, 2}, .after = {0, 1, 1}}}},
    {{2, 4, 5, 7, 3}, 5, {3, 3, 3}, {.padding = even({1, 1, 1}), .boundaries = mixed}},
    {{2, 4, 5, 6, 1},
     3,
     {3, 3, 4},
     {{2, 1, 2}, even({1, 1, 1}), {Boundary::periodic, Boundary::zero, Boundary::periodic}}},
    {{18, 1, 3, 3, 8}, 8, {1, 2, 2}, {}},    // more tiles than the emulator has blocks
    {{1, 1, 19, 37, 8}, 16, {1, 1, 2}, {}},  // several tiles in a sample
    {{2, 1, 3, 5, 3}, 35, {1, 1, 2}, {}},    // the widest tile, stored one value at a time
    {{0, 1, 5, 5, 3}, 4, {1, 3, 3}, {.padding = even({0, 1, 1})}},
};

void add_convolutions(Cases& cases, const ConvCase& c) {
  const std::string sizes = fmt::format(" by {} to {} channels", to_string(c.kernel), c.outputs);
  add(cases, "conv" + sizes, {c.x, Shape::of(c.outputs, c.kernel, c.x.c)},
      [c](const Tensors& in) { return conv(in[0], in[1], c.geometry); });
  add(cases, "conv_transpose" + sizes, {c.x, Shape::of(c.x.c, c.kernel, c.outputs)},
      [c](const Tensors& in) { return conv_transpose(in[0], in[1], c.geometry); });
  cases.back().fields = cases.end()[-2].fields = 1;
}

// In bfloat16, rounding moves values across a kink that follows a convolution, so those kinks are slight.
void add_fused_convolutions(Cases& cases, const ConvCase& c, Resize resize) {
  const std::string sizes = fmt::format(" by {} to {} channels", to_string(c.kernel), c.outputs);
  const Shape w = Shape::of(c.outputs, c.kernel, c.x.c);
  const Shape inputs{.c = c.x.c};
  const Shape outputs{.c = c.outputs};
  add(cases, "conv between norms" + sizes, {c.x, w, inputs, inputs, outputs, outputs}, [c, resize](const Tensors& in) {
    const Prologue before{.norm = norm_of(in, 2), .resize = resize, .factor = {c.x.d > 1 ? 2 : 1, 2, 2}, .slope = 0.2F};
    return prepare(fused_conv(in[0], before, in[1], c.geometry, {}, {.measure = true}), {.norm = norm_of(in, 4)});
  });
  cases.back().fields = 1;
  add(cases, "conv in a residual block" + sizes, {c.x, w, outputs}, [c](const Tensors& in) {
    const Epilogue after{.residual = scale(conv(in[0], in[1], c.geometry), 0.5F),
                         .activation = Activation::leaky(0.9F)};
    return fused_conv(in[0], {.slope = 0}, in[1], c.geometry, in[2], after).values;
  });
  cases.back().fields = 1;
}

/// Neither layer has a kink, so these cases hold in bfloat16 too.
void add_silu_convolutions(Cases& cases, const ConvCase& c) {
  const std::string sizes = fmt::format(" by {} to {} channels", to_string(c.kernel), c.outputs);
  const Shape bias{.c = c.outputs};
  for (const bool transposed : {false, true}) {
    const Shape w = transposed ? Shape::of(c.x.c, c.kernel, c.outputs) : Shape::of(c.outputs, c.kernel, c.x.c);
    add(cases, (transposed ? "silu, then conv_transpose" : "silu, then conv") + sizes, {c.x, w, bias},
        [c, transposed](const Tensors& in) {
          return convolve({Source{in[0], {.silu = true}}},
                          {.filter = in[1], .geometry = c.geometry, .transposed = transposed, .bias = in[2]})
              .values;
        });
    cases.back().fields = 1;
  }
}

/// The input is `c.x` behind a SiLU, after the channels of a field that is `factor` times coarser.
void add_joined_convolutions(Cases& cases, const ConvCase& c, Index channels, const Extent& factor) {
  const std::string sizes = fmt::format(" by {} to {} channels", to_string(c.kernel), c.outputs);
  const Shape coarse =
      Shape::of(c.x.n, each_axis([&](int axis) { return divide_up(c.x.space()[axis], factor[axis]); }), channels);
  const Prologue grown = volume(factor) == 1
                             ? Prologue()
                             : Prologue{.resize = Resize::upsample_nearest, .factor = factor, .crop = c.x.space()};
  for (const bool transposed : {false, true}) {
    const Index inputs = channels + c.x.c;
    const Shape w = transposed ? Shape::of(inputs, c.kernel, c.outputs) : Shape::of(c.outputs, c.kernel, inputs);
    add(cases, (transposed ? "joined conv_transpose" : "joined conv") + sizes, {c.x, coarse, w},
        [c, grown, transposed](const Tensors& in) {
          return convolve({Source{in[1], grown}, Source{in[0], {.silu = true}}},
                          {.filter = in[2], .geometry = c.geometry, .transposed = transposed})
              .values;
        });
    cases.back().fields = 2;
  }
}

constexpr Boundaries periodic = all_of(Boundary::periodic);

/// As in cae: kernels of twice the stride, whose phases share a row or are slabs.
const std::vector<ConvCase> patch_convolutions{
    {{1, 4, 6, 10, 3}, 8, {4, 4, 4}, {{2, 2, 2}, even({1, 1, 1}), periodic}},
    {{1, 2, 4, 2, 8}, 3, {4, 4, 4}, {{2, 2, 2}, even({1, 1, 1})}},
    {{2, 2, 2, 4, 12}, 8, {4, 4, 4}, {{2, 2, 2}, even({1, 1, 1}), periodic}},
    {{2, 1, 4, 8, 2}, 16, {1, 8, 8}, {{1, 4, 4}, even({0, 2, 2}), periodic}},
    {{1, 1, 4, 4, 16}, 2, {1, 8, 8}, {{1, 4, 4}, even({0, 2, 2}), mixed}},
    {{1, 1, 7, 5, 40}, 4, {1, 4, 4}, {{1, 2, 2}, even({0, 1, 1}), periodic}},  // odd sizes do not repeat evenly
    {{2, 1, 2, 1, 4}, 5, {1, 7, 5}, {{1, 1, 1}, even({0, 3, 2}), periodic}},   // wraps round more than once
};

constexpr ConvGeometry same_planes{.padding = even({0, 1, 1})};

const std::vector<std::pair<ConvCase, Resize>> fused_convolutions{
    {{{2, 1, 9, 19, 16}, 32, {1, 3, 3}, {.stride = {1, 2, 2}, .padding = even({0, 1, 1})}}, Resize::none},
    {{{2, 1, 3, 5, 64}, 16, {1, 3, 3}, same_planes}, Resize::none},
    {{{1, 1, 4, 5, 8}, 64, {1, 1, 3}, {}}, Resize::upsample_to_corners},
    {{{3, 1, 5, 6, 16}, 3, {1, 3, 3}, same_planes}, Resize::upsample_linear},
    {{{2, 1, 5, 7, 3}, 17, {1, 3, 3}, same_planes}, Resize::upsample_nearest},
    {{{2, 3, 4, 5, 4}, 4, {3, 3, 3}, {.padding = even({1, 1, 1})}}, Resize::none},
    {{{2, 2, 3, 2, 4}, 12, {3, 1, 2}, {.padding = even({1, 0, 1})}}, Resize::upsample_to_corners},
    {{{2, 3, 4, 6, 8}, 4, {3, 3, 3}, {.padding = even({1, 1, 1}), .boundaries = mixed}}, Resize::none},
    {{{1, 1, 3, 4, 8}, 8, {1, 3, 3}, {{1, 2, 2}, even({0, 1, 1}), periodic}}, Resize::upsample_nearest},
    {{{2, 1, 4, 6, 5}, 20, {1, 3, 3}, same_planes}, Resize::max_pool},
    {{{9, 1, 2, 3, 40}, 40, {1, 3, 3}, same_planes},
     Resize::none},  // a block's buffers take turns over tiles and slabs
    {{{5, 1, 9, 17, 64}, 4, {1, 3, 3}, same_planes}, Resize::none},
    {{{0, 1, 4, 4, 8}, 8, {1, 3, 3}, same_planes}, Resize::none},
};

}  // namespace

std::vector<Case> all_cases() {
  Cases cases = cases_of_general_ops();
  for (const Shape& field : fields) {
    add_pointwise(cases, field);
    add_losses(cases, field);
    add_norms(cases, field);
    add_resizing(cases, field);
    add_fused(cases, field);
  }
  add_pointwise(cases, large);
  add_losses(cases, large);
  add_norms(cases, large);
  add(cases, "upsample_linear", {large}, [](const Tensors& in) { return upsample_linear(in[0], {1, 1, 2}); });
  add(cases, "prepare", {large, {.c = large.c}, {.c = large.c}},
      [](const Tensors& in) { return prepare(in[0], {.norm = norm_of(in, 1), .slope = 0.2F}); });
  for (const auto& [convolution, resize] : fused_convolutions) add_fused_convolutions(cases, convolution, resize);
  for (const Index size : {1, 3, 8, 17, 64, 200, 20004}) add_optimizers(cases, size);
  for (const ConvCase& convolution : convolutions) add_convolutions(cases, convolution);
  for (const ConvCase& convolution : patch_convolutions) add_silu_convolutions(cases, convolution);
  add_joined_convolutions(cases, {{2, 1, 5, 7, 16}, 16, {1, 3, 3}, same_planes}, 16, {1, 2, 2});
  add_joined_convolutions(cases, {{1, 3, 4, 5, 3}, 8, {3, 3, 3}, {{1, 1, 1}, even({1, 1, 1}), mixed}}, 4, {2, 2, 3});
  add_joined_convolutions(cases, {{1, 1, 4, 6, 24}, 5, {1, 3, 3}, {{1, 1, 1}, even({0, 1, 1}), periodic}}, 32,
                          {1, 2, 2});
  add_joined_convolutions(cases, {{1, 2, 2, 4, 16}, 3, {4, 4, 4}, {{2, 2, 2}, even({1, 1, 1}), periodic}}, 8,
                          {1, 1, 1});
  add_joined_convolutions(cases, {{2, 1, 1, 9, 2}, 3, {1, 1, 3}, {}}, 5, {1, 1, 2});
  return cases;
}

}  // namespace whorl::test
