// The module that runs the layers of `Architecture::layers`.
#pragma once

#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/surrogate.h>

#include <variant>

namespace whorl::nn {

/// Takes fields of any size. Its parts are named by their positions in the list of layers.
class LayerStack final : public Backbone {
 public:
  /// Refuses layers that do not fit together, or do not end as the task needs.
  explicit LayerStack(const Architecture& architecture);

  Tensor forward(const Tensor& x, const Tensor& parameters) override;
  /// These run only the layers before "latent", and only those after it.
  Tensor encode(const Tensor& x);
  Tensor decode(const Tensor& latent, const Extent& field);

  Features latent() const { return features_[latent_]; }
  Features last() const override { return features_.back(); }

 private:
  /// The features, as one source, or as two after a join. SiLU, up-sampling and joining are deferred to the
  /// next convolution, which does them as it reads.
  using Sources = std::vector<Source>;
  /// A convolution, or the function of any other layer, whose input must be materialised first.
  using Step = std::variant<Conv*, Module::Step>;

  /// What all layers of one call need.
  struct Call {
    Extent field;
    Tensor parameters;
  };

  void append(const Layer& layer, const Architecture& architecture, bool is_last, std::vector<Features>& kept);
  Step step_for(const Layer& layer, const Architecture& architecture, Features output, bool is_last);
  Tensor run(std::size_t first, std::size_t end, const Tensor& input, const Call& call) const;
  Sources run_segment(std::size_t first, std::size_t end, const Sources& input, const Call& call) const;
  Sources run_layer(std::size_t index, const Sources& input, const Call& call) const;

  int dimensions_;
  std::vector<Layer> layers_;
  std::vector<Step> steps_;
  std::map<std::size_t, Film*> films_;  // after each convolution but the one that gives the output
  std::vector<Features> features_;      // before each layer, and after the last
  std::size_t latent_ = 0;
};

}  // namespace whorl::nn
