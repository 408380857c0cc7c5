#pragma once

#include <whorl/nn/models/layer.h>
#include <whorl/nn/network.h>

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
  void append(const Layer& layer, const Architecture& architecture, bool is_last, std::vector<Flow>& kept);
  Step step_for(const Layer& layer, const Architecture& architecture, Flow after, bool is_last);
  Tensor run(std::size_t first, std::size_t end, Tensor x, const Extent& field) const;

  int dimensions_;
  std::vector<Layer> layers_;
  std::vector<Step> steps_;
  std::vector<Flow> flows_;  // before each layer, and after the last
  std::size_t latent_ = 0;
};

}  // namespace whorl::nn
