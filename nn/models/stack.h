#pragma once

#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/network.h>
#include <whorl/nn/ops/conv.h>

#include <variant>

namespace whorl::nn {

/// An architecture's layers, on fields of any size. Its parts are named by their place in that list.
class Stack final : public Module {
 public:
  /// What passes from one layer to the next.
  struct Flow {
    Index channels = 1;
    Index stride = 1;  ///< The input's cells for each of its own, along an axis.

    bool operator==(const Flow&) const = default;
  };

  /// Refuses layers that do not fit together, or do not end as the task needs.
  explicit Stack(const Architecture& architecture);

  Tensor forward(const Tensor& x) override;
  /// The layers before and after "latent".
  Tensor encode(const Tensor& x);
  Tensor decode(const Tensor& latent, const Extent& field);

  Flow latent() const { return flows_[latent_]; }
  Flow end() const { return flows_.back(); }

 private:
  /// A field as the channels of one source, or of two after a join. SiLU, up-sampling and joining are deferred to the
  /// next convolution, which does them as it reads.
  using Sources = std::vector<Source>;
  /// A convolution, or another layer's function of its stored input.
  using Step = std::variant<Conv*, Module::Step>;

  void append(const Layer& layer, const Architecture& architecture, bool is_last, std::vector<Flow>& kept);
  Step step_for(const Layer& layer, const Architecture& architecture, Flow after, bool is_last);
  Tensor run(std::size_t first, std::size_t end, const Tensor& input, const Extent& field) const;
  Sources run_stretch(std::size_t first, std::size_t end, const Sources& input, const Extent& field) const;
  Sources run_layer(std::size_t index, const Sources& input, const Extent& field) const;

  int dimensions_;
  std::vector<Layer> layers_;
  std::vector<Step> steps_;
  std::vector<Flow> flows_;  // before each layer, and after the last
  std::size_t latent_ = 0;
};

}  // namespace whorl::nn
