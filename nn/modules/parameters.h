#pragma once

#include <whorl/core/tensor.h>
#include <whorl/dist/parallel/reducer.h>

#include <string>
#include <vector>

namespace whorl::nn {

/// A tensor that a model keeps: a learned parameter, or a buffer such as a running mean.
struct Variable {
  Shape shape;
  int stored_axes = 1;  ///< In files, as in PyTorch: (C) for 1, otherwise (N, C) and the last space axes.
  float centre = 0;     ///< It starts uniformly random within `spread` of `centre`.
  float spread = 0;
  bool learned = true;
  Tensor value;    ///< Undefined until the model is initialised.
  Tensor rounded;  ///< The same in bfloat16, if its fields may be that. The optimiser keeps it up.

  void assign(std::span<const float> values) const;
};

/// A model's learned values and their gradients, as two flat buffers. Copies share them.
class Parameters {
 public:
  struct Entry {
    std::string name;
    Variable variable;
    Index offset;
  };

  /// Makes room for these variables, with the value zero.
  Parameters(const std::vector<std::pair<std::string, Variable*>>& variables, Device device, bool with_rounded = false);

  const Tensor& values() const { return values_; }
  const Tensor& rounded() const { return rounded_; }
  dist::FlatGradients gradients() const;
  const std::vector<Entry>& entries() const { return entries_; }

  /// Without the padding that aligns each tensor.
  Index count() const;

 private:
  std::vector<Entry> entries_;
  Tensor values_;
  Tensor rounded_;
  Tensor gradients_;
};

}  // namespace whorl::nn
