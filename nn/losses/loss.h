// The mean squared and Huber losses, and the backward pass from a loss.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/io/loading/batch.h>

namespace whorl {

/// Computes the gradient of a single value with respect to every tracked tensor that it depends on.
void backward(const Tensor& loss);

namespace nn {

/// These return the mean over all values. For a batch that ranks share, that is this rank's share, as with `mean`.
Tensor mse(const Tensor& prediction, const Tensor& target);
Tensor huber(const Tensor& prediction, const Tensor& target, float delta = 1);

/// These return this rank's share of the mean over the global batch, so that the ranks' losses and gradients add up to
/// the global ones. Masked values do not count.
Tensor mse(const Tensor& prediction, const io::Batch& batch);
Tensor huber(const Tensor& prediction, const io::Batch& batch, float delta = 1);

/// A loss, and any terms that the logs and the report should show beside it: `return {{"error", a}, {"kl", b}};`
struct Loss {
  struct Term {
    std::string name;
    Tensor value;
  };

  Loss(Tensor total) : total(std::move(total)) {}  // NOLINT(google-explicit-constructor)
  /// The total is the sum of the terms.
  Loss(std::initializer_list<Term> summands);
  operator Tensor() const { return total; }  // NOLINT(google-explicit-constructor)

  Tensor total;
  std::vector<Term> terms;  ///< One that is added here is only logged.
};

/// Compares a prediction with a batch's target, as `mse` does.
using Penalty = std::function<Tensor(const Tensor&, const io::Batch&)>;

}  // namespace nn
}  // namespace whorl
