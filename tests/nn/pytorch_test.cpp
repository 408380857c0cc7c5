// Five steps give what PyTorch's do, on every device and number of ranks.
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/tests/nn/expected.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

namespace whorl::nn {
namespace {

using test::world;

std::vector<float> channels_first(const Tensor& field) {
  return to_stored({.shape = field.shape(), .stored_axes = 5, .value = field}).values;
}

Tensor first_samples(const io::Dataset& data, Index count, Device device) {
  return nn::scale(io::Loader(data, device, {.batch = count, .shuffle = false}).batch(0, 0).input, 1);
}

/// Batches of 4, which three ranks share unevenly.
void expect_training(const std::string& name, Module& model, Optimizer& optimizer,
                     const std::vector<Index>& sample_shape, const StepOptions& step) {
  const Device device = optimizer.parameters().values().device();
  SCOPED_TRACE(name + " on " + to_string(device));
  const test::TemporaryFolder folder;
  test::write_pattern_samples(folder / "data.h5", sample_shape);
  const io::Dataset data({.paths = {folder / "data.h5"}});
  const io::TensorFile before = test::with_pattern_weights(export_weights(model));
  import_weights(model, before, "the pattern");

  io::Loader loader(data, device, {.batch = 4, .shuffle = false, .shard = world().shard()});
  std::vector<float> losses;
  fit(model, optimizer, loader, world(),
      {.steps = 5, .step = step, .log_every = 1, .on_progress = [&](const Progress& now) {
         losses.push_back(static_cast<float>(now.loss));
       }});
  const io::TensorFile after = export_weights(model);
  const std::vector<float> replicas = world().all_gather(optimizer.parameters().values().values());
  if (!world().is_root()) return;

  EXPECT_TRUE(std::equal(replicas.begin() + optimizer.parameters().values().size(), replicas.end(), replicas.begin()));
  test::expect_pytorchs_training(name, losses, before, after);
  model.set_training(false);
  test::expect_pytorchs_inference(name, channels_first(model(first_samples(data, 2, device))));
}

void expect_preset(const std::string& name, const std::vector<Index>& sample_shape) {
  const int dimensions = static_cast<int>(sample_shape.size()) - 1;
  for (const Device device : test::rank_devices()) {
    const auto model = Autoencoder::create(design_autoencoder(name, dimensions, {.c = sample_shape[0]}));
    Sgd sgd(model->initialize(device), {.lr = 0.01F});
    expect_training(name, *model, sgd, sample_shape, {.reduce = {dist::Algorithm::ring}});
  }
}

TEST(LikePyTorch, Ai4hpc) { expect_preset("ai4hpc", {3, 13, 18}); }
TEST(LikePyTorch, Ai4hpc3d) { expect_preset("ai4hpc-3d", {3, 4, 8, 4}); }
TEST(LikePyTorch, Aeflow) { expect_preset("aeflow", {1, 8, 8, 8}); }

Sequential medley() {
  const auto edges = [](Boundary boundary) { return Boundaries{boundary, boundary, boundary}; };
  return Sequential{Conv(3, 6, {.boundaries = edges(Boundary::periodic), .bias = false}),
                    GroupNorm(2, 6),
                    silu,
                    [](const Tensor& x) { return average_pool(x, cube(2, 4)); },
                    Conv(6, 5, {.boundaries = edges(Boundary::reflect)}),
                    sigmoid,
                    [](const Tensor& x) { return upsample_linear(x, cube(2, 2)); },
                    ConvTranspose(5, 4),
                    [](const Tensor& x) { return upsample_nearest(x, cube(2, 2)); },
                    Conv(4, 3, {.boundaries = edges(Boundary::replicate)})};
}

template <class Kind, class Options>
void expect_medley(const std::string& name, const Options& options) {
  const StepOptions step{
      .loss = [](Module& model, const io::Batch& batch) { return huber(model(batch.input), batch, 0.5F); },
      .reduce = {dist::Algorithm::library}};
  for (const Device device : test::rank_devices()) {
    Sequential model = medley();
    Kind optimizer(model.initialize(device), options);
    expect_training(name, model, optimizer, {3, 8, 12}, step);
  }
}

TEST(LikePyTorch, TheOtherLayersAndOptimisers) {
  expect_medley<Sgd>("sgd", SgdOptions{.lr = 0.1F, .momentum = 0.9F, .weight_decay = 0.05F, .clip = 0.05F});
  expect_medley<Adam>("adam", AdamOptions{.lr = 0.01F, .weight_decay = 0.05F, .clip = 0.05F});
  expect_medley<Adam>("adamw", AdamOptions{.lr = 0.01F, .weight_decay = 0.5F, .decoupled = true, .clip = 0.05F});
}

TEST(LikePyTorch, ThePublishedAeflowWeights) {
  const std::filesystem::path weights = test::data_folder() / "aeflow/weights.safetensors";
  if (!std::filesystem::exists(weights)) GTEST_SKIP() << "there is no " << weights;
  const test::TemporaryFolder folder;
  test::write_pattern_samples(folder / "data.h5", {2, 8, 16, 8});
  for (const Device device : test::rank_devices()) {
    const auto model = Autoencoder::create(design_autoencoder("aeflow", 3, {.c = 2}));
    model->initialize(device);
    load(weights, *model);
    const Tensor field = first_samples(io::Dataset({.paths = {folder / "data.h5"}}), 1, device);
    test::expect_pytorchs_inference("published", channels_first(model->forward(field)));
  }
}

}  // namespace
}  // namespace whorl::nn
