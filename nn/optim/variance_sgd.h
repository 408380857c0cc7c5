// SGD with a learning rate for each layer that falls as the layer's gradient gets noisier.
#pragma once

#include <whorl/nn/optim/sgd.h>

#include <span>

namespace whorl::nn {

/// The signal and the noise in a layer's gradient: sums over its weights, averaged over the last few dozen steps.
struct LayerNoise {
  std::string name;
  double signal = 0;    ///< The squared norm of the gradient over all data. As an estimate, it may be negative.
  double variance = 0;  ///< The variance of one sample's gradient.
  double share = 1;     ///< The signal's fraction of a batch's gradient: SNR / (1 + SNR).
};

/// Returns the gradient noise scale (McCandlish et al., 2018): the batch size at which the noise is as large as the
/// signal. Returns nothing while the estimate of the signal is not positive.
std::optional<double> noise_scale(std::span<const LayerNoise> layers);

/// Scales each layer's gradient by its `LayerNoise::share`, which gives the step that gains most on average.
///
/// The noise is estimated from how the gradient differs between the micro-batches of all ranks, so it needs no extra
/// backward pass. Where a batch is not split, it is estimated from how the gradient changes between steps.
class VarianceSgd : public Sgd {
 public:
  explicit VarianceSgd(const Parameters& parameters, const SgdOptions& options = {});

  /// Returns the current estimates. Waits for the device.
  std::vector<LayerNoise> layers() const;

  /// Returns "noise_scale", and each layer's "variance" and "rate".
  std::vector<Metric> metrics(double learning_rate) const override;
  std::map<std::string, Tensor> extra_state() const override { return {{"noise", averages_}}; }

  void on_attach(const dist::Group& group) override;
  void on_detach() override { all_ranks_.reset(); }
  void on_step_begin(Index samples, Index micro_batches) override;
  void on_micro_batch(Index samples) override;
  void on_bucket_ready(const Tensor& bucket) override { measure_micro_batch(bucket); }

 protected:
  void before_clipping(const Slice& slice) override;
  void update(const Slice& slice) override;

 private:
  /// Adds to `spread_` the weighted squared norm of what the latest micro-batch has added to these gradients.
  void measure_micro_batch(const Tensor& bucket) const;
  Index layer_count() const { return std::ssize(names_); }
  Tensor row(const Tensor& rows, Index which) const { return rows.alias({.c = layer_count()}, which * layer_count()); }

  std::vector<std::string> names_;
  Tensor table_;     // where each layer ends in the flat buffers, in blocks
  Tensor averages_;  // three rows: the shares, the signals and the variances
  std::shared_ptr<dist::Communicator> all_ranks_;

  // The current step:
  Index samples_ = 1;
  Index micro_batches_ = 1;
  std::optional<Index> micro_batch_samples_;
  Tensor spread_;
  Tensor earlier_gradients_;  // as they were before the latest micro-batch
};

}  // namespace whorl::nn
