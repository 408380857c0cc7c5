#include <whorl/core/check.h>
#include <whorl/nn/models/autoencoder.h>
#include <whorl/workflows/bench/workload.h>
#include <whorl/workflows/support/extents.h>

namespace whorl::workflows {

OptionGroup Workload::options() {
  Words models = nn::autoencoder_names();
  models.emplace_back("unet");
  return {"Step",
          {choice("model", model, models, "Each gives its input back"),
           number("ratio", "R", ratio, Limits<double>{1, 1e6}, "For cae. Default: 16"),
           text("periodic", "xyz", periodic, "For cae and unet: the space axes round which convolutions wrap"),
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
