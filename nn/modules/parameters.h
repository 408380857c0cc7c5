// A model's variables, and the flat buffers that hold the learned ones.
#pragma once

#include <whorl/core/tensor.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace whorl::dist {
struct FlatGradients;
}

namespace whorl::nn {

/// A tensor that a model keeps: a learned parameter, or a buffer such as a running mean.
struct Variable {
  Shape shape;
  /// The number of axes that files give the variable, in PyTorch's order: (C) for 1, otherwise (N, C) and the last
  /// space axes.
  int stored_axes = 1;
  float centre = 0;  ///< The starting values are uniformly random within `spread` of `centre`.
  float spread = 0;
  bool learned = true;
  Tensor value;    ///< Undefined until the model is initialised.
  Tensor rounded;  ///< A bfloat16 copy that the optimiser updates, if the model may run in bf16 on a GPU.

  /// Sets both `value` and `rounded`.
  void assign(std::span<const float> values) const;
};

/// A model's learned values and their gradients, as two flat buffers. Copies of this object share the buffers.
class Parameters {
 public:
  struct Entry {
    std::string name;
    Variable variable;
    Index offset;
  };

  /// Allocates zeroed buffers, and makes each variable's tensors aliases of them.
  Parameters(const std::vector<std::pair<std::string, Variable*>>& variables, Device device, bool with_rounded = false);

  const Tensor& values() const { return values_; }
  const Tensor& rounded() const { return rounded_; }
  dist::FlatGradients gradients() const;
  const std::vector<Entry>& entries() const { return entries_; }

  /// Returns the parameters of one part of the model, such as "discriminator", for an optimiser of their own.
  Parameters of(const std::string& part) const;

  /// Returns the number of learned values, without the padding that aligns each tensor.
  Index count() const;

 private:
  std::vector<Entry> entries_;
  Tensor values_;
  Tensor rounded_;
  Tensor gradients_;
};

}  // namespace whorl::nn
