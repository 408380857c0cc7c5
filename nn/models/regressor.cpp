// The targets are the sum of three terms. A ridge regression on the field's statistics comes first. The backbone learns
// what that misses, and is read in two ways: by its mean, which suits integrals, and by each cell with its own weights.
#include <whorl/nn/models/regressor.h>
#include <whorl/nn/models/statistics_fit.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/layout.h>

#include <cmath>

namespace whorl::nn {
namespace {

class Regressor final : public Network {
 public:
  Regressor(const Architecture& own, std::unique_ptr<Backbone> backbone)
      : Network(own),
        layers_(add_part("layers", std::move(backbone))),
        cells_(each_axis([&](int axis) {
          return divide_up(own.dense_field[axis], cube(own.dimensions, layers_.last().stride)[axis]);
        })),
        from_mean_(add_part("from_mean", dense(layers_.last().channels))),
        from_cells_(add_part("from_cells", dense(layers_.last().channels * volume(cells_)))) {
    if (own.fits_statistics) from_statistics_ = &add_part("from_statistics", StatisticsFit(own));
  }

  void start_from(const io::Dataset& data, const io::Normalization& normalization) override {
    if (from_statistics_ != nullptr) from_statistics_->fit(data, normalization);
  }

  Tensor forward(const Tensor& x) override {
    architecture().require_input(x);
    const auto [fields, parameters] = ConditionedInput(x, architecture().task.conditioning);
    const Tensor features = layers_(fields, parameters);
    const Shape flat{.n = x.shape().n, .c = features.shape().c * volume(cells_)};
    // Adam moves all weights alike, so without this scale the sum over many cells would change far faster than the
    // mean.
    const Tensor by_cell =
        scale(from_cells_(reshape(features, flat)), 1 / std::sqrt(static_cast<float>(volume(cells_))));
    const Tensor learned = add(from_mean_(average_pool(features, cells_)), by_cell);
    return from_statistics_ != nullptr ? add((*from_statistics_)(x), cast(learned, x.dtype())) : learned;
  }

 private:
  Conv dense(Index inputs) const {
    const float gain = architecture().fits_statistics ? 1e-2F : 0.1F;
    return {inputs, std::ssize(architecture().task.targets), {.dimensions = 1, .kernel = {1, 1, 1}, .gain = gain}};
  }

  Backbone& layers_;
  Extent cells_;
  Conv& from_mean_;
  Conv& from_cells_;
  StatisticsFit* from_statistics_ = nullptr;
};

}  // namespace

std::unique_ptr<Network> regressor(const Architecture& architecture, std::unique_ptr<Backbone> backbone) {
  return std::make_unique<Regressor>(architecture, std::move(backbone));
}

}  // namespace whorl::nn
