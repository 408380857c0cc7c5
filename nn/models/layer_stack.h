// The module that runs the layers of `Architecture::layers`.
#pragma once

#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/network.h>
#include <whorl/nn/ops/conv.h>

#include <variant>

namespace whorl::nn {

/// Takes fields of any size. Its parts are named by their positions in the list of layers.
class LayerStack final : public Module {
 public:
  /// The channels and the resolution of the features between two layers.
  struct Features {
    Index channels = 1;
    Index stride = 1;  ///< The down-sampling factor from the model's input, along each axis.

    bool operator==(const Features&) const = default;
  };

  /// Refuses layers that do not fit together, or do not end as the task needs.
  explicit LayerStack(const Architecture& architecture);

  Tensor forward(const Tensor& x) override;
  /// These run only the layers before "latent", and only those after it.
  Tensor encode(const Tensor& x);
  Tensor decode(const Tensor& latent, const Extent& field);

  Features latent() const { return features_[latent_]; }
  Features last() const { return features_.back(); }

 private:
  /// The features, as one source, or as two after a join. SiLU, up-sampling and joining are deferred to the
  /// next convolution, which does them as it reads.
  using Sources = std::vector<Source>;
  /// A convolution, or the function of any other layer, whose input must be materialised first.
  using Step = std::variant<Conv*, Module::Step>;

  void append(const Layer& layer, const Architecture& architecture, bool is_last, std::vector<Features>& kept);
  Step step_for(const Layer& layer, const Architecture& architecture, Features output, bool is_last);
  Tensor run(std::size_t first, std::size_t end, const Tensor& input, const Extent& field) const;
  Sources run_segment(std::size_t first, std::size_t end, const Sources& input, const Extent& field) const;
  Sources run_layer(std::size_t index, const Sources& input, const Extent& field) const;

  int dimensions_;
  std::vector<Layer> layers_;
  std::vector<Step> steps_;
  std::vector<Features> features_;  // before each layer, and after the last
  std::size_t latent_ = 0;
};

}  // namespace whorl::nn
