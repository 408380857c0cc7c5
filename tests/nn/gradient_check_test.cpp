#include <whorl/nn/ops/gradient_check.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/whorl.h>

#include <algorithm>

namespace whorl::nn {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Tensors = std::vector<Tensor>;

Tensor noise(const Shape& shape, Device device = {}, float size = 1) {
  std::vector<float> values(shape.size());
  for (Index i = 0; i < shape.size(); ++i) values[i] = size * static_cast<float>(Random(shape.size()).normal(i));
  return Tensor::from_values(shape, values, device);
}

/// What the check says of y = x on the host, if `write(i, dy, dx, accumulate)` gives each value of its gradient.
template <class Write>
std::string verdict_on(Write write) {
  const auto op = [write](const Tensors& x) {
    return record(scale(x[0].detached(), 1), {x[0]}, [write, gradient = Gradient(x[0])](const Tensor& dy) {
      const Output dx = gradient.output();
      for (Index i = 0; i < dx.size(); ++i) {
        if (dx.dtype == DType::float64) write(i, dy.data<double>()[i], dx.as<double>()[i], dx.accumulate);
        if (dx.dtype == DType::float32) write(i, dy.data()[i], dx.as()[i], dx.accumulate);
      }
    });
  };
  return test::error_of<Error>([&] { check_gradients(op, {noise({.w = 500})}); });
}

TEST(GradientCheck, RightOpsPass) {
  const auto layer = [](const Tensors& x) { return relu(add_bias(conv(x[0], x[1]), x[2])); };
  const auto loss = [](const Tensors& x) { return mse(x[0], x[1]); };
  const auto one_unused = [](const Tensors& x) { return multiply(x[0], x[0]); };
  for (const Device device : test::devices()) {
    const Tensors operands{noise({.n = 2, .h = 5, .w = 6, .c = 3}, device),
                           noise({.n = 4, .h = 3, .w = 3, .c = 3}, device), noise({.c = 4}, device)};
    EXPECT_NO_THROW(check_gradients(layer, operands));
    EXPECT_NO_THROW(check_gradients(one_unused, operands));
    for (const float size : {1e-6F, 1e6F})
      EXPECT_NO_THROW(check_gradients(loss, {noise({.w = 99}, device, size), noise({.w = 99}, device, -size)}));
  }
}

TEST(GradientCheck, Bfloat16NeedsItsTolerance) {
  const auto op = [](const Tensors& x) { return silu(x[0]); };
  if (test::gpus().empty()) GTEST_SKIP() << "no GPU";
  const Tensors x{cast(noise({.w = 99}, Device::cuda()), DType::bfloat16)};
  EXPECT_NO_THROW(check_gradients(op, x, 2e-2));
  EXPECT_THAT(test::error_of<Error>([&] { check_gradients(op, x); }), HasSubstr("in bfloat16 on cuda:0"));
}

TEST(GradientCheck, OneWrongValueAmongManyIsFound) {
  EXPECT_THAT(verdict_on([](Index i, auto dy, auto& dx, bool adds) { dx = (i == 321 ? -dy : dy) + (adds ? dx : 0); }),
              HasSubstr("finite differences"));
}

TEST(GradientCheck, AKernelMustOverwriteAndThenAdd) {
  EXPECT_THAT(verdict_on([](Index, auto dy, auto& dx, bool) { dx = dy; }), HasSubstr("after a second pass"));
  EXPECT_THAT(verdict_on([](Index, auto dy, auto& dx, bool) { dx += dy; }), HasSubstr("`accumulate` is false"));
}

TEST(GradientCheck, AVariantThatDiffersFromItsReferenceIsNamed) {
  const auto forgets_the_last = []<class T>(Index i, T dy, T& dx, bool adds) {
    if (std::is_same_v<T, double> || i < 499) dx = dy + (adds ? dx : 0);
  };
  EXPECT_THAT(verdict_on(forgets_the_last), AllOf(HasSubstr("value 499"), HasSubstr("input 0 in float32 on cpu")));
}

TEST(GradientCheck, WhatCannotBeCheckedIsRefused) {
  const auto off_the_tape = [](const Tensors& x) { return x[0].detached(); };
  EXPECT_THAT(test::error_of<Error>([&] { check_gradients(off_the_tape, {noise({})}); }), HasSubstr("not on the tape"));
  EXPECT_THAT(test::error_of([&] { check_gradients(off_the_tape, {}); }), HasSubstr("at least one input"));
}

}  // namespace
}  // namespace whorl::nn
