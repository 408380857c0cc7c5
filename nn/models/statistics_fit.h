// A ridge regression of a few numbers on a field's statistics, which needs far fewer samples than a network does.
#pragma once

#include <whorl/nn/models/network.h>

namespace whorl::nn {

/// The statistics are the mean products of the input's channels and of their central differences, which give energies,
/// stresses and dissipations, and then the input on a coarse grid, which gives fluxes and forces.
class StatisticsFit final : public Module {
 public:
  explicit StatisticsFit(Architecture architecture);

  /// Sets the weights, which training leaves as they are. Each target takes the statistics and the ridge that do best
  /// on the last quarter of the samples, or none.
  void fit(const io::Dataset& data, const io::Normalization& normalization) const;

  Tensor forward(const Tensor& x) override;

 private:
  Tensor statistics_of(const Tensor& x) const;

  Architecture own_;
  Index factors_;  // of the products: each channel, and then its differences along each axis
  Extent window_;
  const Variable& centre_;
  const Variable& weight_;
  const Variable& bias_;
};

}  // namespace whorl::nn
