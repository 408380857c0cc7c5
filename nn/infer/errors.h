// The measures of error. docs/guides/report.md defines them, and everything that scores a model computes them here.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/select/normalization.h>

#include <span>
#include <vector>

namespace whorl::nn {

/// The errors of one channel in physical units, or of all channels. A guess that is not finite has an infinite error.
struct Errors {
  double mse = 0;  ///< Over all channels, this and `max_error` mean something only if the channels share a unit.
  /// The mean over the samples of the r.m.s. error over the sample's standard deviation. Nearly constant samples
  /// are left out, unless there are no others. NaN for a channel that holds one value throughout.
  double vrmse = 0;
  double max_error = 0;
  /// In decibels, with the channel's range as the peak. NaN for a channel that holds one value throughout.
  double psnr = 0;
  Index nearly_constant = 0;  ///< How many samples are nearly constant. Over all channels, the sum of their counts.
  double nearly_constant_error = 0;  ///< The mean of their r.m.s. errors over `usual_std`. 0 over all channels.
  double usual_std = 0;  ///< The standard deviation that is usual for the channel's samples. 0 over all channels.
};

struct Evaluation {
  Index samples = 0;
  double ratio = 0;  ///< The compression ratio: field values over latent values.
  Errors overall;
  std::vector<Errors> channels;
};

/// The sums over some values of one channel, in physical units. Ranks can exchange them as bytes.
struct ErrorSums {
  io::Moments truth;
  double squared = 0;  ///< The sum of the squared errors.
  double max_error = 0;

  void merge(const ErrorSums& other);
};

/// The sums over one sample, which may come in pieces such as tiles.
class SampleErrors {
 public:
  /// The normalisation's offsets and scales turn the values that `add` gets into physical ones.
  explicit SampleErrors(Index channels, const io::Normalization& normalization = {});
  /// Takes each channel's sums over the whole sample.
  explicit SampleErrors(std::vector<ErrorSums> channels) : channels_(std::move(channels)) {}

  /// Adds cells that no other piece holds. Both arrays are channels last and normalised, with any profile added back.
  /// Values that are NaN in `truth` are masked, and do not count.
  SampleErrors& add(std::span<const float> truth, std::span<const float> guess);

  const std::vector<ErrorSums>& channels() const { return channels_; }

 private:
  std::vector<double> offset_;
  std::vector<double> scale_;
  std::vector<ErrorSums> channels_;
};

/// Collects the errors of samples. Each row is scored apart, such as one method at one lead time, but whether a sample
/// is nearly constant is judged from the samples of all rows.
class ErrorTable {
 public:
  explicit ErrorTable(Index channels, Index rows = 1);

  void add(const SampleErrors& sample, Index row = 0);

  /// Returns each row's errors over the samples of all ranks. `usual_stds` gives each channel's usual standard
  /// deviation where the samples cannot show it.
  std::vector<Evaluation> gather(const dist::Group& group = {}, std::span<const double> usual_stds = {}) const;

 private:
  /// One channel of one sample.
  struct Field {
    Index entry;  ///< The index in `totals_`.
    double std;
    double rms_error;
    double peak;  ///< The largest distance of a value from the mean.
  };

  Index channels_;
  std::vector<Index> samples_;     ///< For each row.
  std::vector<ErrorSums> totals_;  ///< For each channel of each row.
  std::vector<Field> fields_;
};

}  // namespace whorl::nn
