#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/infer/trained_model.h>

#include <span>
#include <vector>

namespace whorl::nn {

/// How far reconstructions are from their fields, in physical units. Can be merged, and sent as bytes.
struct Errors {
  double values = 0;
  double squared = 0;
  double max_error = 0;
  double lowest = std::numeric_limits<double>::infinity();  ///< Of the fields.
  double highest = -std::numeric_limits<double>::infinity();
  double varying_fields = 0;  ///< Channels of samples that are not constant.
  double vrmse_sum = 0;

  void merge(const Errors& other);

  double mse() const { return squared / values; }
  /// The mean of sqrt(mean squared error / spatial variance) over the varying fields; NaN if there are none.
  double vrmse() const { return vrmse_sum / varying_fields; }
  /// In decibels, with the range of the fields as the peak.
  double psnr() const;
};

/// For each channel of one sample, given normalised and channels last. Where the field is NaN, nothing counts.
std::vector<Errors> compare(std::span<const float> field, std::span<const float> reconstruction, Index channels,
                            const io::Normalization& normalization);

struct Evaluation {
  Index samples = 0;
  double ratio = 0;  ///< Field values over latent values.
  Errors overall;
  std::vector<Errors> channels;
};

/// Reconstructs each sample once, whole, on one of the ranks. All ranks get the result.
Evaluation evaluate(const TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group = {});

}  // namespace whorl::nn
