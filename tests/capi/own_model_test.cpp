// Models that the solver's own program registers.
#include <whorl/tests/capi/solver.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/whorl.h>

namespace whorl::test {
namespace {

/// Keeps one value for each cell.
class Squeeze : public nn::Autoencoder {
 public:
  explicit Squeeze(const nn::Architecture& own)
      : Autoencoder(own),
        in_(add_part("in", nn::Linear(own.channels, 1))),
        out_(add_part("out", nn::Linear(1, own.channels))) {}

  Tensor encode(const Tensor& field) override { return architecture().option("gain") * in_(field); }
  Tensor decode(const Tensor& latent, const Extent& /*size*/) override { return out_(nn::sin(latent)); }

 private:
  nn::Linear& in_;
  nn::Linear& out_;
};

/// A next-step model.
class Drift : public nn::Network {
 public:
  explicit Drift(const nn::Architecture& own)
      : Network(own), change_(add_part("change", nn::SpectralConv(own.channels, own.channels, 2, cube(2, 2)))) {}

  Tensor forward(const Tensor& frame) override { return frame + 0.1F * nn::gelu(change_(frame)); }

 private:
  nn::SpectralConv& change_;
};

const bool are_registered = [] {
  nn::register_model<Squeeze>(
      {.name = "squeeze",
       .options = {{"gain", 1, "scales the latent"}},
       .design = [](nn::Architecture& own, const Extent&, const nn::DesignGoals&) { own.latent_channels = 1; }});
  nn::register_model<Squeeze>(
      {.name = "misdesigned",
       .options = {{"gain", 1, "scales the latent"}},
       .design = [](nn::Architecture& own, const Extent&, const nn::DesignGoals&) { own.latent_channels = 2; }});
  nn::register_model<Drift>({.name = "drift", .dimensions = 2});
  return true;
}();

workflows::TrainOptions brief_training(const TemporaryFolder& folder, const std::string& model) {
  return {.data = {.paths = {folder / "flow.h5"}, .fields = {"u", "v"}, .axes = "tyx"},
          .model = {.name = model},
          .length = {.steps = 2},
          .machine = {.device = "cpu"},
          .records = {.out = folder / "run", .no_report = true}};
}

TEST_P(Solver, EncodesWithARegisteredModelAsTheWorkflowDoes) {
  workflows::TrainOptions options = brief_training(folder, "squeeze");
  options.model.options["gain"] = 3;
  const dist::World alone;
  workflows::train(alone, options);
  workflows::encode(alone, {.run = folder / "run", .data = {.paths = {folder / "unseen.h5"}}, .out = folder / "z.h5"});
  workflows::decode(alone, {.input = folder / "z.h5", .out = folder / "restored.h5"});

  ASSERT_NO_FATAL_FAILURE(load());
  const SolverArray fields({.axes = "ncyx", .device = GetParam()}, {5, 2, 10, 14});
  const SolverArray latents = output_for(fields, {.axes = "ncyx"});
  fields.set(values_in("unseen.h5", {"u", "v"}, "tyx"));
  ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
  expect_close(latents.get(), values_in("z.h5"), 1);
  ASSERT_TRUE(is_ok(call(whorl_decode, latents, fields)));
  expect_close(fields.get(), values_in("restored.h5"), 2);
}

TEST(RegisteredModel, IsRefusedIfItsDesignMisstatesItsLatent) {
  expect_words(error_of([] { nn::design_autoencoder("misdesigned", 2, {.h = 4, .w = 6, .c = 2}); }),
               {"(1, 1, 4, 6, 1)", "`design`", "(1, 1, 4, 6, 2)"});
}

TEST_P(Solver, RollsOutARegisteredModelAsTheWorkflowDoes) {
  workflows::TrainOptions options = brief_training(folder, "drift");
  options.task = {.name = "next-step", .history = 1};
  const dist::World alone;
  workflows::train(alone, options);
  workflows::predict(
      alone,
      {.run = folder / "run", .data = {.paths = {folder / "unseen.h5"}}, .out = folder / "future.h5", .rollout = 3});

  ASSERT_NO_FATAL_FAILURE(load());
  const SolverArray history({.axes = "tcyx", .device = GetParam()}, {1, 2, 10, 14});
  const SolverArray future = output_for(history, {.axes = "tcyx"}, 3);
  history.set(values_in("unseen.h5", {"u", "v"}, "tyx"));
  ASSERT_TRUE(is_ok(call(whorl_predict, history, future)));
  expect_close(future.get(), values_in("future.h5"), 2);
}

}  // namespace
}  // namespace whorl::test
