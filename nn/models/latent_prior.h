// The entropy model of a "cae" that is trained for bytes: a small network that predicts a logistic distribution for
// each latent value from the values that are coded before it.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/nn/models/network.h>
#include <whorl/nn/ops/conv.h>

namespace whorl::nn {

/// The keys of such a model in `Architecture::options`.
inline constexpr const char* target_vrmse_key = "target-vrmse";
inline constexpr const char* previous_frame_key = "previous-frame";  ///< 1 if the frame before is a context, or else 0.

inline bool has_prior(const Architecture& architecture) { return architecture.options.contains(target_vrmse_key); }

/// The channels are coded in groups, as in ELIC (He and co-authors, 2022). A group sees all earlier groups, and its
/// black cells, as on a chessboard, also see its white ones. Those are the cells whose indices have an even sum.
struct PriorLayout {
  /// One model serves the quantisation steps within these octaves of its usual one.
  static constexpr float lowest_octave = -1;
  static constexpr float highest_octave = 2;
  static constexpr float least_scale = 0.02F;

  explicit PriorLayout(const Architecture& architecture);

  std::vector<Range> groups;
  bool sees_previous;
  Index hidden;
  ConvOptions neighbours;
};

/// codec/learned/latent_coder.cpp computes the same in fixed point.
class LatentPrior final : public Module {
 public:
  explicit LatentPrior(const Architecture& architecture);

  /// Scales the network to latents like these, which are channels last and are usually rounded to `step`.
  void start_from(std::span<const float> latents, double step);

  /// Returns the quantisation step at some octaves from the usual one.
  Tensor step_at(const Tensor& octaves) const;

  /// What is known before a latent is coded. `octaves` and `has_previous` hold one value for each sample.
  struct Context {
    Tensor octaves;
    Tensor previous;      ///< The rounded latent of the frame before, if the model sees that.
    Tensor has_previous;  ///< 1 or 0.
  };

  struct Quantized {
    Tensor latent;  ///< Each value lies a whole number of steps from its predicted mean.
    Tensor bits;    ///< What each value costs. In training, uniform noise stands for the rounding.
  };

  Quantized quantize(const Tensor& latent, const Context& context);

  /// Returns the latent quantised at the usual step, without a previous frame.
  Tensor forward(const Tensor& latent) override;

 private:
  struct Group {
    Conv* white_cells;
    Conv* all_cells;  ///< Null for the last group.
    Linear* mix;
    Linear* output;
  };

  Tensor white_cells(const Extent& size) const;

  PriorLayout layout_;
  int dimensions_;
  float target_;
  Variable& spreads_;
  Variable& step_;  // over the target, so that it also suits a run that starts from these weights with another target
  Conv& context_;
  Conv* previous_mean_ = nullptr;
  std::vector<Group> groups_;
};

}  // namespace whorl::nn
