// How a network's input holds its conditions, and the layer that applies parameters.
#pragma once

#include <whorl/io/loading/batch.h>
#include <whorl/io/loading/task_spec.h>
#include <whorl/nn/ops/conv.h>

namespace whorl::nn {

/// What a model is told for one step. Either tensor is undefined if the model has no such conditions.
struct Conditions {
  Tensor inputs;      ///< The input fields.
  Tensor parameters;  ///< One cell for each sample.

  /// Returns those of one of a batch's steps.
  static Conditions of(const io::Batch& batch, const io::Conditioning& conditioning, Index step = 0);

  /// Returns the fields followed by the conditions' channels, which is what a network takes.
  Tensor after(const Tensor& fields) const;
};

/// A network's input, taken apart.
struct ConditionedInput {
  ConditionedInput(const Tensor& x, const io::Conditioning& conditioning);

  Tensor fields;      ///< All channels but those of the parameters.
  Tensor parameters;  ///< One cell for each sample, or undefined.
};

/// Feature-wise linear modulation (Perez et al., 2018): each channel's scale and shift are linear in the parameters. It
/// starts as the identity. A model without parameters gets no weights from it.
class Film final : public ModuleOf<Tensor, Tensor> {
 public:
  Film(const io::Conditioning& conditioning, Index channels);

  Tensor forward(const Tensor& x, const Tensor& parameters) override;

 private:
  using Module::forward;  // or nvcc warns that it is hidden

  Linear* scale_ = nullptr;
  Linear* shift_ = nullptr;
};

}  // namespace whorl::nn
