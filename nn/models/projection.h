// The projection of a periodic velocity onto the fields without divergence.
#pragma once

#include <whorl/nn/models/network.h>

namespace whorl::nn {

/// Returns the orthogonal matrix of the discrete Hartley transform, a real form of the Fourier transform.
std::vector<float> hartley_matrix(Index length);

/// Adds a change to a frame, and returns u - grad p, where p solves the Poisson equation for div u. The derivatives are
/// spectral. A channel whose mean is the same in all the training data keeps the frame's mean, as momentum does in a
/// periodic box.
class Projection final : public ModuleOf<Tensor, Tensor> {
 public:
  /// `Architecture::velocity` names the channels, and `dense_field` is the grid.
  explicit Projection(const Architecture& architecture);

  /// Computes the matrices for this grid's spacing and these scales of the channels, and finds the constant means.
  void set_units(const io::Dataset& data, const io::Normalization& normalization) const;

  Tensor forward(const Tensor& frame, const Tensor& change) override;

 private:
  struct SpaceAxis {
    int number;
    Index channel;
    const Variable& divergence;  ///< The derivative of a normalised component, in physical units.
    const Variable& gradient;    ///< The reverse.
    const Variable& hartley;     ///< This transform is its own inverse, and makes the Laplacian diagonal.
  };

  std::vector<SpaceAxis> axes_;
  const Variable& inverse_laplacian_;
  const Variable& keeps_mean_;  // 1 or 0 for each channel
};

}  // namespace whorl::nn
