#include <whorl/core/autograd.h>
#include <whorl/core/bfloat16.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/random.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/tests/kernels/check.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::test {
namespace {

double tolerance_of(DType dtype) { return dtype == DType::bfloat16 ? 2e-2 : 2e-5; }

/// From -2 to 2, and exact in float32.
Values noise(const Random& random, Index count) {
  Values values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>(4 * random.uniform(i) - 2);
  return values;
}

Values rounded(Values values) {
  for (double& value : values) value = Bfloat16(static_cast<float>(value));
  return values;
}

Values result_gradient(Index count) { return count == 1 ? Values{1} : rounded(noise(Random(2), count)); }
Values direction(Index count) { return noise(Random(3), count); }

double dot(const Values& a, const Values& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Tensor tensor_of(const Shape& shape, const Values& values, Device device, DType dtype) {
  Tensor tensor = Tensor::empty(shape, device, dtype);
  if (dtype == DType::float64) {
    std::ranges::copy(values, tensor.data<double>());
  } else {
    tensor.assign(std::vector<float>(values.begin(), values.end()));
  }
  return tensor;
}

Values values_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::float64) return {tensor.data<double>(), tensor.data<double>() + tensor.size()};
  const std::vector<float> values = tensor.values();
  return {values.begin(), values.end()};
}

}  // namespace

testing::AssertionResult all_close(std::span<const double> actual, std::span<const double> expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values instead of " << expected.size();
  }
  double largest = 0.1;  // where all should cancel, rounding is of the size of the terms
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= tolerance * largest) continue;
    return testing::AssertionFailure() << "value " << i << " is " << actual[i] << " instead of " << expected[i];
  }
  return testing::AssertionSuccess();
}

Expectation::Expectation(Case of, DType dtype) : case_(std::move(of)), dtype_(dtype) {
  for (const Shape& shape : case_.inputs) inputs_.push_back(noise(Random(1).fork(inputs_.size()), shape.size()));
  if (dtype == DType::bfloat16) std::ranges::transform(inputs_, inputs_.begin(), rounded);
  reference_ = run(Device::cpu(), DType::float64);
  if (dtype == DType::bfloat16) return;
  for (std::size_t i = 0; i < reference_.gradients.size(); ++i) slopes_.push_back(slope_along_direction(i));
}

Expectation::Outcome Expectation::run(Device device, DType dtype) const {
  Pool::of(device).set_checking(true);
  Tensors inputs;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Tensor input = tensor_of(case_.inputs[i], inputs_[i], device, i < case_.fields ? dtype : widened(dtype));
    inputs.push_back(case_.differentiable ? track(input) : input);
  }
  Outcome outcome;
  // The first pass overwrites each gradient, and the second adds to it.
  for (std::vector<Values>* gradients : {&outcome.gradients, &outcome.gradients_added_twice}) {
    const Tensor result = case_.op(inputs);
    outcome.result = values_of(result);
    if (!case_.differentiable) break;
    if (result.size() == 1) {
      backward(result);
    } else {
      backward(result, tensor_of(result.shape(), result_gradient(result.size()), device, result.dtype()));
    }
    for (const Tensor& input : inputs) gradients->push_back(values_of(Gradient(input).value()));
  }
  return outcome;
}

double Expectation::slope_along_direction(std::size_t input) const {
  constexpr double step = 1e-8;  // short enough to cross no kink
  const Values along = direction(std::ssize(inputs_[input]));
  const auto result_at = [&](double distance) {
    Tensors inputs;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      Values values = inputs_[i];
      for (std::size_t k = 0; i == input && k < values.size(); ++k) values[k] += distance * along[k];
      inputs.push_back(tensor_of(case_.inputs[i], values, Device::cpu(), DType::float64));
    }
    return values_of(case_.op(inputs));
  };
  Values change = result_at(step);
  std::ranges::transform(change, result_at(-step), change.begin(), std::minus());
  return dot(change, result_gradient(std::ssize(change))) / (2 * step);
}

testing::AssertionResult Expectation::is_met(Device device, DType dtype) const {
  const Outcome outcome = run(device, dtype);
  if (auto close = all_close(outcome.result, reference_.result, tolerance_of(dtype)); !close)
    return close << " in the result";
  for (std::size_t i = 0; i < outcome.gradients.size(); ++i) {
    const Values& gradient = outcome.gradients[i];
    Values doubled = reference_.gradients[i];
    for (double& value : doubled) value *= 2;
    if (auto close = all_close(gradient, reference_.gradients[i], tolerance_of(dtype)); !close) {
      return close << " in gradient " << i;
    }
    if (auto close = all_close(outcome.gradients_added_twice[i], doubled, tolerance_of(dtype)); !close) {
      return close << " after adding to gradient " << i;
    }
    if (slopes_.empty()) continue;
    const double slope = dot(gradient, direction(std::ssize(gradient)));
    if (!(std::abs(slope - slopes_[i]) <= 1e-4 * std::max(std::sqrt(dot(gradient, gradient)), 0.1))) {
      return testing::AssertionFailure() << "gradient " << i << " has the slope " << slope
                                         << ", but finite differences give " << slopes_[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace whorl::test
