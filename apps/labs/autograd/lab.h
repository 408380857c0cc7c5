// What the autograd lab gives you, and what it asks for. The grader uses its own copy of this file.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/nn/ops/activation.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/reduce.h>

#include <functional>
#include <memory>
#include <vector>

namespace whorl::labs::autograd {

struct Node;
using Variable = std::shared_ptr<Node>;

/// A float64 matrix, and how it was computed. Its tensors have the shape {.w = rows, .c = columns}.
struct Node {
  Tensor value;
  std::vector<Variable> inputs;                     ///< Empty for a leaf.
  std::function<void(const Tensor& dy)> pass_back;  ///< Adds each input's part of `dy` to that input's gradient.
  Tensor gradient;                                  ///< Not `defined()` until something has been added to it.
};

inline Variable node(Tensor value, std::vector<Variable> inputs = {},
                     std::function<void(const Tensor&)> pass_back = {}) {
  return std::make_shared<Node>(Node{std::move(value), std::move(inputs), std::move(pass_back)});
}

inline Tensor filled(const Shape& shape, double value) {
  Tensor matrix = Tensor::empty(shape, Device::cpu(), DType::float64);
  for (Index i = 0; i < matrix.size(); ++i) matrix.data<double>()[i] = value;
  return matrix;
}

inline Tensor transposed(const Tensor& matrix) {
  const Index rows = matrix.shape().w;
  const Index columns = matrix.shape().c;
  Tensor result = matrix.sibling({.w = columns, .c = rows});
  for (Index i = 0; i < rows * columns; ++i)
    result.data<double>()[i % columns * rows + i / columns] = matrix.data<double>()[i];
  return result;
}

/// Returns the value of a 1 x 1 matrix.
inline double number(const Tensor& matrix) { return *matrix.data<double>(); }

// Yours to write.

Variable add(const Variable& a, const Variable& b);
Variable multiply(const Variable& a, const Variable& b);  ///< Elementwise.
Variable matmul(const Variable& a, const Variable& b);
Variable tanh(const Variable& x);
Variable mean(const Variable& x);  ///< The mean of all values, as a 1 x 1 matrix.

/// Computes the gradient of the 1 x 1 `loss` with respect to each leaf that the loss depends on.
void backward(const Variable& loss);

}  // namespace whorl::labs::autograd
