// Several optimisers, groups, frozen weights and the average of the weights.
#include <gmock/gmock.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/whorl.h>

namespace whorl::nn {
namespace {

class Players : public Module {
 public:
  Tensor forward(const Tensor& x) override { return generator(x); }

  Linear& generator = add_part("generator", Linear(2, 2));
  Linear& critic = add_part("critic", Linear(2, 1));
};

class SameBatch : public io::BatchSource {
 public:
  Index batches_per_epoch() const override { return 1; }
  io::Batch batch(Index /*epoch*/, Index /*index*/) override {
    return {.input = x, .target = x, .global_samples = 2, .global_values = 4};
  }

  Tensor x = Tensor::from_values({.n = 2, .c = 2}, std::array{1.F, -2.F, 0.5F, 3.F});
};

std::vector<float> weights_named(const Module& model, const std::string& name) {
  return export_weights(model).tensors.at(name).values;
}

TEST(SeveralOptimizers, AGeneratorsPassLeavesNothingInTheCritic) {
  const Tensor x = SameBatch().x;
  std::vector<std::vector<float>> critics;
  for (const bool freezes : {true, false}) {
    Players model;
    const Parameters all = model.initialize({});
    Sgd generator(all.of("generator"));
    Sgd critic(all.of("critic"));
    dist::Reducer of_generator(generator.parameters().gradients(), {});
    dist::Reducer of_critic(critic.parameters().gradients(), {});
    for (int step = 0; step < 3; ++step) {
      model.critic.freeze(freezes);
      backward(mean(model.critic(model(x))));
      of_generator.finish();
      generator.step();
      model.critic.freeze(false);
      backward(mean(square(model.critic(model(x)))));
      of_critic.finish();
      critic.step();
    }
    critics.push_back(weights_named(model, "critic.weight"));
  }
  EXPECT_EQ(critics[0], critics[1]);
}

TEST(SeveralOptimizers, MayShareTheirBackwardPasses) {
  const Tensor x = SameBatch().x;
  std::vector<std::vector<float>> weights;
  for (const bool is_split : {false, true}) {
    Players model;
    const Parameters all = model.initialize({});
    for (int pass = 0; pass < 2; ++pass) backward(mean(model.critic(model(x))));
    if (is_split) Sgd(all.of("generator")).step();
    Sgd(is_split ? all.of("critic") : all).step();
    weights.push_back(all.values().values());
  }
  EXPECT_EQ(weights[0], weights[1]);
}

TEST(ParameterGroups, HaveTheirOwnRateAndDecayAndFrozenWeightsStay) {
  Players model;
  const Parameters all = model.initialize({});
  const io::TensorFile before = export_weights(model);
  Sgd sgd(all, {.lr = 0.1F,
                .weight_decay = 1,
                .groups = {{.names = "critic.bias", .lr = 0.4F}, {.names = "critic.*", .weight_decay = 0}}});
  sgd.set_learning_rate(0.05F);
  model.generator.freeze();
  backward(sum(model.critic(0 * model(SameBatch().x))));
  sgd.step();
  EXPECT_EQ(weights_named(model, "generator.weight"), before.tensors.at("generator.weight").values);
  EXPECT_EQ(weights_named(model, "critic.weight"), before.tensors.at("critic.weight").values);
  EXPECT_FLOAT_EQ(weights_named(model, "critic.bias")[0], -0.2F * 2);
  test::expect_words(test::error_of([&] { Adam(all, {.groups = {{.names = "critc.*"}}}); }), {"'critc.*' matches no"});
  test::expect_words(test::error_of([&] { all.of("crit"); }), {"no part 'crit'"});
}

/// Returns the model's weights after `fit` has taken it to each of these lengths in turn.
std::vector<float> play(const std::filesystem::path& folder, std::initializer_list<Index> lengths, double average,
                        bool restores = true) {
  std::vector<float> weights;
  for (const Index steps : lengths) {
    Players model;
    const Parameters all = model.initialize({});
    Adam generator(all.of("generator"), {.lr = 0.1F, .groups = {{.names = "*.bias", .lr = 0.3F}}});
    VarianceSgd critic(all.of("critic"), {.momentum = 0.9F});
    const auto fooling = [&](Module&, const io::Batch& batch) -> Loss {
      const Tensor fake = model(batch.input + randn_like(batch.input));
      return {{"error", mse(fake, batch)}, {"fooling", mean(model.critic(fake))}};
    };
    const auto judging = [&](Module&, const io::Batch& batch) {
      return mean(square(model.critic(model(batch.input)) - 1));
    };
    SameBatch data;
    const Progress progress = fit(model, {{generator, fooling}, {critic, judging}}, data, {},
                                  {.steps = steps, .folder = folder, .restore_best = restores, .average = average});
    EXPECT_THAT(progress.terms,
                testing::ElementsAre(testing::Key("error"), testing::Key("fooling"), testing::Key("loss_2")));
    EXPECT_NEAR(progress.terms[0].second + progress.terms[1].second, progress.loss, 1e-5);
    weights = all.values().values();
  }
  return weights;
}

TEST(SeveralOptimizers, ContinueExactlyWithTheirNoiseAndTheAverage) {
  const test::TemporaryFolder folder;
  EXPECT_EQ(play(folder / "parts", {2, 5}, 0.5), play(folder / "whole", {5}, 0.5));
  EXPECT_EQ(play(folder / "whole", {6}, 0), play({}, {6}, 0.5, /*restores=*/false));
  test::expect_words(test::read_file(folder / "whole/metrics.jsonl"), {R"("terms": {"error":)"});
  test::expect_words(test::read_file(folder / "whole/events.out.tfevents.whorl"), {"terms/fooling"});
}

TEST(WeightAverage, WeighsEachStepByTheDecay) {
  const std::vector<float> first = play({}, {1}, 0);
  std::vector<float> expected = play({}, {2}, 0);
  for (std::size_t i = 0; i < first.size(); ++i) expected[i] = (0.5F * first[i] + expected[i]) / 1.5F;
  EXPECT_THAT(play({}, {2}, 0.5), testing::Pointwise(testing::FloatNear(1e-6F), expected));
}

TEST(SeveralOptimizers, CannotShareWeights) {
  Players model;
  const Parameters all = model.initialize({});
  Sgd whole(all);
  Sgd part(all.of("critic"));
  test::expect_words(test::error_of([&] { TrainingStep(model, {{whole, {}}, {part, {}}}, {}); }),
                     {"Two optimisers", "critic.weight"});
}

}  // namespace
}  // namespace whorl::nn
