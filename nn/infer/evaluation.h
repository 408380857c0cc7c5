// Measuring how far a model's fields are from the true ones.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/infer/trained_model.h>

#include <span>
#include <vector>

namespace whorl::nn {

/// Accumulated errors of reconstructions, in physical units. Ranks can send this struct as bytes, and merge it.
struct Errors {
  double values = 0;   ///< The number of values compared.
  double squared = 0;  ///< The sum of their squared errors.
  double max_error = 0;
  double lowest = std::numeric_limits<double>::infinity();  ///< The lowest true value.
  double highest = -std::numeric_limits<double>::infinity();
  double varying_fields = 0;  ///< How many channels of samples are not constant in space.
  double vrmse_sum = 0;

  void merge(const Errors& other);

  double mse() const { return squared / values; }
  /// Returns the mean of sqrt(mean squared error / spatial variance) over the varying fields; NaN if there are none.
  double vrmse() const { return vrmse_sum / varying_fields; }
  /// Returns the peak signal-to-noise ratio in decibels, with the range of the fields as the peak.
  double psnr() const;
};

/// Returns the errors in each channel of one sample. Both arrays are normalised and channels last. Values that are NaN
/// in `field` do not count.
std::vector<Errors> compare(std::span<const float> field, std::span<const float> reconstruction, Index channels,
                            const io::Normalization& normalization);

struct Evaluation {
  Index samples = 0;
  double ratio = 0;  ///< The compression ratio: field values over latent values.
  Errors overall;
  std::vector<Errors> channels;
};

/// Returns an autoencoder's errors. Each sample is reconstructed whole on one rank, and all ranks get the result.
Evaluation evaluate(const TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group = {});

}  // namespace whorl::nn
