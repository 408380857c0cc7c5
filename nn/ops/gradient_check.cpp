#include <whorl/core/autograd.h>
#include <whorl/core/bfloat16.h>
#include <whorl/core/check.h>
#include <whorl/core/random.h>
#include <whorl/nn/ops/gradient_check.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace whorl::nn {
namespace {

using Values = std::vector<double>;

/// From -1 to 1, and exact in every type.
Values noise(std::string_view name, Index count) {
  const Random random = Random(0).fork(name);
  Values values(count);
  for (Index i = 0; i < count; ++i) values[i] = Bfloat16(static_cast<float>(2 * random.uniform(i) - 1));
  return values;
}

double dot(const Values& a, const Values& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }
double length(const Values& values) { return std::sqrt(dot(values, values)); }

double largest(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double a, double b) { return std::max(a, std::abs(b)); });
}

Values values_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::float64) {
    const Tensor on_host = tensor.to(Device::cpu());
    return {on_host.data<double>(), on_host.data<double>() + on_host.size()};
  }
  const std::vector<float> values = tensor.values();
  return {values.begin(), values.end()};
}

Tensor in_float64(const Shape& shape, const Values& values) {
  Tensor tensor = Tensor::empty(shape, Device::cpu(), DType::float64);
  std::ranges::copy(values, tensor.data<double>());
  return tensor;
}

Tensor like(const Tensor& model, const Values& values) {
  if (model.dtype() == DType::float64) return in_float64(model.shape(), values).to(model.device());
  Tensor tensor = model.sibling(model.shape());
  tensor.assign(std::vector<float>(values.begin(), values.end()));
  return tensor;
}

/// The gradients are those of the result's dot product with `noise("result")`.
struct Outcome {
  Values result;
  std::vector<Values> gradients;
  std::vector<Values> gradients_of_two_passes;
};

Outcome run_twice(const OpOfTensors& op, std::vector<Tensor> inputs) {
  // NaN shows a kernel that adds where it should overwrite, or that leaves a value out.
  for (Tensor& input : inputs)
    input = track(input.detached(), like(input, Values(input.size(), std::numeric_limits<double>::quiet_NaN())));

  Outcome outcome;
  for (std::vector<Values>* gradients : {&outcome.gradients, &outcome.gradients_of_two_passes}) {
    const Tensor result = op(inputs);
    if (!result.requires_gradient())
      fail("check_gradients: the result is not on the tape. Return it through `record`.");
    if (outcome.result.empty()) outcome.result = values_of(result);
    backward(result, like(result, noise("result", result.size())));
    for (const Tensor& input : inputs) {
      Gradient(input).zero_if_unset();
      gradients->push_back(values_of(Gradient(input).value()));
    }
  }
  return outcome;
}

/// Along a random direction, to which each value of the gradient contributes.
void check_slope(const OpOfTensors& op, std::vector<Tensor> inputs, std::size_t which, const Outcome& reference) {
  const Shape shape = inputs[which].shape();
  const Values start = values_of(inputs[which]);
  const Values direction = noise("direction", shape.size());
  const Values weights = noise("result", std::ssize(reference.result));
  const double step = 1e-8 * (largest(start) > 0 ? largest(start) : 1);  // too short to be likely to cross a kink
  const auto result_at = [&](double distance) {
    Values moved = start;
    for (std::size_t i = 0; i < moved.size(); ++i) moved[i] += distance * direction[i];
    inputs[which] = in_float64(shape, moved);
    return values_of(op(inputs));
  };

  Values change = result_at(step);
  std::ranges::transform(change, result_at(-step), change.begin(), std::minus());
  const double measured = dot(change, weights) / (2 * step);
  const double claimed = dot(reference.gradients[which], direction);
  const double rounding = 100 * std::numeric_limits<double>::epsilon() * length(reference.result) / step;
  if (std::abs(claimed - measured) <= 1e-5 * length(reference.gradients[which]) + rounding) return;
  fail(
      "check_gradients: in float64, the gradient of input {} gives a slope of {:.6g}, but finite differences give "
      "{:.6g}.",
      which, claimed, measured);
}

void check_close(const Values& actual, const Values& expected, double allowed, const std::string& what) {
  if (actual.size() != expected.size())
    fail("check_gradients: {} has {} values instead of {}.", what, actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= allowed) continue;
    if (std::isnan(actual[i]))
      fail("check_gradients: value {} of {} is NaN. Was it left out, or added to although `accumulate` is false?", i,
           what);
    fail("check_gradients: value {} of {} is {:.6g} instead of {:.6g}.", i, what, actual[i], expected[i]);
  }
}

void check_against(const Outcome& reference, const Outcome& outcome, double tolerance, const std::string& where) {
  check_close(outcome.result, reference.result, tolerance * largest(reference.result), "the result " + where);

  // Where a gradient cancels to nothing, what is left is the rounding of terms as large as the others'.
  double least_size = 0;
  for (const Values& gradient : reference.gradients) least_size = std::max(least_size, 0.01 * largest(gradient));

  for (std::size_t i = 0; i < reference.gradients.size(); ++i) {
    Values expected = reference.gradients[i];
    const double allowed = tolerance * std::max(largest(expected), least_size);
    const std::string what = fmt::format("the gradient of input {} {}", i, where);
    check_close(outcome.gradients[i], expected, allowed, what);
    for (double& value : expected) value *= 2;
    check_close(outcome.gradients_of_two_passes[i], expected, 2 * allowed,
                what + ", after a second pass has added to it,");
  }
}

}  // namespace

void check_gradients(const OpOfTensors& op, const std::vector<Tensor>& inputs, double tolerance) {
  require(!inputs.empty() && std::ranges::all_of(inputs, [](const Tensor& x) { return x.defined() && x.size() > 0; }),
          "check_gradients: expected at least one input, and values in each.");
  std::vector<Tensor> exact;
  exact.reserve(inputs.size());
  for (const Tensor& input : inputs) exact.push_back(in_float64(input.shape(), values_of(input)));

  const Outcome reference = run_twice(op, exact);
  check_against(reference, reference, tolerance, "in float64");
  for (std::size_t i = 0; i < exact.size(); ++i) check_slope(op, exact, i, reference);
  check_against(reference, run_twice(op, inputs), tolerance,
                fmt::format("in {} on {}", name_of(inputs.front().dtype()), to_string(inputs.front().device())));
}

}  // namespace whorl::nn
