#include <whorl/core/check.h>
#include <whorl/nn/models/registry.h>
#include <whorl/workflows/bench/workload.h>
#include <whorl/workflows/support/extents.h>

namespace whorl::workflows {

OptionGroup Workload::options() {
  Words models;
  for (const nn::ModelKind& kind : nn::model_kinds()) {
    if (kind.is_autoencoder || kind.has_backbone) models.push_back(kind.name);
  }
  models.emplace_back("unet");
  return {"Step",
          {choice("model", model, models, "Each gives its input back"),
           number("ratio", "R", ratio, Limits<double>{1, 1e6}, "For cae. Default: 16"),
           text("periodic", "xyz", periodic, "The space axes round which the model wraps, if it can"),
           sizes("shape", "N,C,SPACE...", shape, "Of the batch, over all ranks")}};
}

Shape Workload::batch_shape() const {
  const std::span sizes(shape);
  require(sizes.size() >= 3 && sizes.size() <= 5,
          "{} needs the samples, the channels and one to three space sizes, as in 16,3,248,192.", "shape"_option);
  double values = 1;
  for (const Index size : sizes) values *= static_cast<double>(size);
  require(values < 1e15, "{} holds {:.0e} values, which no memory does.", "shape"_option, values);
  return Shape::of(sizes[0], extent_from(sizes.subspan(2)), sizes[1]);
}

}  // namespace whorl::workflows
