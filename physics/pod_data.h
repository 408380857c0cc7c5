// The bounded share of a data set on which PODs are fitted and compared.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/physics/fields.h>

#include <optional>

namespace whorl::physics {

/// Normalised fields for fitting, and others for judging the fit.
struct PodData {
  /// The most values that a sample may have for its POD to be fitted on whole fields.
  static constexpr Index most_whole_values = Index{1} << 22;

  Fields training;    ///< Masked values are 0.
  Fields validation;  ///< Masked values are NaN.
  Shape field;        ///< The size of a sample, or the largest box that fits in every sample.
  Index frames = 0;   ///< The number of training samples, read or not.
  /// Whether the fields are whole samples of one size. Otherwise they are boxes from random places.
  bool is_whole = false;
  /// How many of the last training fields are in `validation` too, because the run has few validation samples or none.
  Index shared = 0;

  /// Returns the training fields that are not in `validation`, or a lone field that is.
  Fields unshared() const;
  /// Whether the validation fields can show if modes that belong to places in the field generalise.
  bool can_judge_places() const { return is_whole && shared < training.shape.n; }

  /// Boxes are no smaller than `least` if the samples allow.
  static PodData read(const io::Dataset& training, const std::optional<io::Dataset>& validation,
                      const io::Normalization& normalization, const Extent& least);

  /// Reads the same few lines of cells from each of up to 128 samples, which must have one size. On those, snapshot POD
  /// shows about the error that it would have on whole fields.
  static PodData read_lines(const io::Dataset& training, const std::optional<io::Dataset>& validation,
                            const io::Normalization& normalization);
};

/// A VRMSE below this is as good as exact, and no reason to prefer one method or to store more weights.
inline constexpr double negligible_vrmse = 1e-4;

/// The errors of a reconstruction in each channel.
struct ChannelErrors {
  ChannelErrors(const Fields& truth, const Fields& restored);

  /// Returns the mean over all channels of all samples, as docs/guides/report.md defines it.
  double mean_vrmse() const;

  std::vector<double> vrmse;
  std::vector<double> spread;   ///< The usual standard deviation within a sample.
  std::vector<double> samples;  ///< How many samples count in `vrmse`.
};

}  // namespace whorl::physics
