#include <whorl/core/check.h>
#include <whorl/nn/models/projection.h>
#include <whorl/nn/models/regressor.h>
#include <whorl/nn/models/spectral_nudging.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/layout.h>

namespace whorl::nn {
namespace {

/// The backbone learns a correction to the input's last frame, unless that frame is the target itself.
class FieldSurrogate final : public Network {
 public:
  FieldSurrogate(const Architecture& own, std::unique_ptr<Backbone> backbone)
      : Network(own), layers_(add_part("layers", std::move(backbone))) {
    if (!own.velocity.empty()) projection_ = &add_part("projection", Projection(own));
    if (own.nudging > 0) nudging_ = &add_part("nudging", SpectralNudging(own));
  }

  void set_units(const io::Dataset& data, const io::Normalization& normalization) override {
    if (projection_ != nullptr) projection_->set_units(data, normalization);
    if (nudging_ != nullptr) nudging_->set_units(data, normalization);
  }

  Tensor forward(const Tensor& x) override {
    const Architecture& own = architecture();
    own.require_input(x);
    const auto [fields, parameters] = ConditionedInput(x, own.task.conditioning);
    Tensor y = layers_(fields, parameters);
    if (own.task.target_is_input()) return y;
    const Tensor frame = take_channels(fields, (own.task.history - 1) * own.channels, own.channels);
    const Tensor change = nudging_ != nullptr ? cast(y, x.dtype()) + (*nudging_)(frame) : cast(y, x.dtype());
    return projection_ != nullptr ? (*projection_)(frame, change) : add(frame, change);
  }

 private:
  Backbone& layers_;
  Projection* projection_ = nullptr;
  SpectralNudging* nudging_ = nullptr;
};

}  // namespace

std::unique_ptr<Network> with_backbone(const Architecture& architecture, std::unique_ptr<Backbone> backbone) {
  if (architecture.task.has_numeric_targets()) return regressor(architecture, std::move(backbone));
  return std::make_unique<FieldSurrogate>(architecture, std::move(backbone));
}

}  // namespace whorl::nn
