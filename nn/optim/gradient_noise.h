#pragma once

#include <whorl/nn/modules/parameters.h>

#include <optional>

namespace whorl::nn {

/// Averages over the last few dozen steps, summed over a layer's weights.
struct LayerNoise {
  std::string name;
  double signal = 0;    ///< The squared length of the gradient over all data. An estimate, so it may be negative.
  double variance = 0;  ///< Of one sample's gradient.
  double share = 1;     ///< The signal's, in a batch's gradient: SNR / (1 + SNR).
};

/// The batch at which a gradient's noise is as large as its signal (McCandlish et al., 2018). None without a signal.
std::optional<double> noise_scale(std::span<const LayerNoise> layers);

/// Measures how each layer's gradient differs between the pieces of a batch that ranks and micro-batches take anyway.
/// Without pieces, it measures the change from step to step. Everything but `layers` only enqueues work.
class GradientNoise {  // For Whorl's own use.
 public:
  explicit GradientNoise(const Parameters& parameters);

  // `TrainingStep` makes these calls. Its losses are shares of the batch's mean.
  void share(std::shared_ptr<dist::Communicator> ranks) { ranks_ = std::move(ranks); }
  /// Both over all ranks. A piece without samples does not count.
  void begin_step(Index samples, Index pieces);
  /// Before each of this rank's backward passes. It measures what the one before has added.
  void begin_piece(Index samples);
  /// For each part of the gradients' buffer, once the last pass is done with it and before it is summed over ranks.
  void measure(const Tensor& bucket) const;

  /// Takes in the step's summed gradients, of which this rank has those from `first` on, and keeps them in `previous`.
  /// `sum_over_parts` adds up over the ranks that hold the others.
  void end_step(const Tensor& gradients, Index first, const Tensor& previous, const View& step,
                const std::function<void(const Tensor&)>& sum_over_parts);
  /// Multiplies the same gradients by their layers' shares.
  void scale(const View& gradients, Index first) const;

  std::vector<LayerNoise> layers() const;
  /// All that a checkpoint needs.
  const Tensor& averages() const { return averages_; }

 private:
  Index count() const { return std::ssize(names_); }
  Tensor row(const Tensor& rows, Index which) const { return rows.alias({.c = count()}, which * count()); }

  dist::FlatGradients gradients_;
  std::vector<std::string> names_;
  Tensor table_;
  Tensor averages_;  // the shares, the signals and the variances
  std::shared_ptr<dist::Communicator> ranks_;

  // Of the present step.
  Index samples_ = 1;
  Index pieces_ = 1;
  std::optional<Index> piece_samples_;
  Tensor spread_;
  Tensor earlier_passes_;  // the gradients as they left them
};

}  // namespace whorl::nn
