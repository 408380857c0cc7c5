// The workflows that read data or use a trained model, as a C++ program calls them.
#include <whorl/nn/train/checkpoint.h>
#include <whorl/tests/apps/program.h>
#include <whorl/workflows/archive/decode.h>
#include <whorl/workflows/archive/encode.h>
#include <whorl/workflows/data/convert.h>
#include <whorl/workflows/infer/predict.h>
#include <whorl/workflows/inspect/inspect.h>
#include <whorl/workflows/report/evaluate.h>
#include <whorl/workflows/report/report.h>

#include <algorithm>
#include <cmath>

namespace whorl::test {
namespace {

using testing::HasSubstr;

class Workflows : public Program {
 protected:
  io::Selection waves(const std::string& name = "unseen.h5") const {
    return {.paths = {folder / name}, .fields = {"u", "v"}, .axes = "tyx"};
  }

  static void expect_refusal(const std::string& words, const std::function<void()>& call) {
    EXPECT_THAT(call, testing::ThrowsMessage<InputError>(HasSubstr(words)));
  }

  const dist::World world;
  const std::string run_folder = folder / "run";
};

TEST_F(Workflows, InspectAndConvertReturnWhatTheyFoundAndWrote) {
  std::string shown;
  const auto found = workflows::inspect(world, {.data = waves()}, [&](const std::string& text) { shown += text; });
  const std::vector<float> u = values_in("unseen.h5", {"u"}, "tyx");
  EXPECT_EQ(found.samples, 5);
  EXPECT_THAT(found.shape, testing::ElementsAre(10, 14));
  ASSERT_EQ(found.channels.size(), 2U);
  EXPECT_NEAR(found.channels[0].moments.max, std::ranges::max(u), 1e-4);
  EXPECT_THAT(shown, HasSubstr("Read with `fields` u,v `axes` tyx"));
  EXPECT_EQ(found.json, whorl("inspect --data unseen.h5 --fields u,v --axes tyx --json").out);

  const workflows::ConvertOptions to_folder{.data = waves(), .out = folder / "copies/"};
  EXPECT_EQ(workflows::convert(world, to_folder).files_written, 1);
  EXPECT_EQ(workflows::convert(world, to_folder).files_skipped, 1);
  EXPECT_EQ(values_in("copies/unseen.h5"), values_in("unseen.h5", {"u", "v"}, "tyx"));
}

TEST_F(Workflows, EncodeKeepsEachFieldsBoundAndSharesAFolderWithTheCommand) {
  ASSERT_TRUE(succeeds(train("--ratio 4 --steps 2 --no-report --out run")));
  const std::string coded = folder / "coded.h5";
  const auto encoded = workflows::encode(
      world, {.run = run_folder, .data = waves(), .out = coded, .max_error = {0.1, 0.001}, .embed_model = true});
  const std::vector<float> truth = values_in("unseen.h5", {"u", "v"}, "tyx");
  EXPECT_DOUBLE_EQ(encoded.ratio,
                   4.0 * static_cast<double>(truth.size()) / static_cast<double>(std::filesystem::file_size(coded)));

  EXPECT_EQ(workflows::decode(world, {.input = coded, .out = folder / "restored.h5"}).samples, 5);
  const std::vector<float> restored = values_in("restored.h5");
  ASSERT_EQ(restored.size(), truth.size());
  for (std::size_t i = 0; i < truth.size(); ++i) ASSERT_NEAR(restored[i], truth[i], i % 2 == 0 ? 0.10001 : 0.00101);

  ASSERT_TRUE(succeeds(whorl("encode run --data unseen.h5 --max-error 0.01 --out archive")));
  const workflows::EncodeOptions again{
      .run = run_folder, .data = waves(), .out = folder / "archive", .max_error = 0.01};
  EXPECT_EQ(workflows::encode(world, again).files_skipped, 1);
  EXPECT_EQ(workflows::decode(world, {.run = run_folder, .input = again.out, .out = folder / "back"}).samples, 5);
}

TEST_F(Workflows, EvaluateReportAndPredictAgreeWithTheCommand) {
  ASSERT_TRUE(succeeds(train("--task next-step --history 1 --width 2 --depth 1 --steps 2 --no-report --out run")));
  const auto errors = workflows::evaluate(world, {.run = run_folder, .data = waves(), .picture = folder / "error.svg"});
  const auto printed = whorl("eval run --data unseen.h5 --json").json();
  EXPECT_NEAR(errors.overall.vrmse, printed["vrmse"], 1e-6);
  ASSERT_EQ(errors.channels.size(), 2U);
  EXPECT_NEAR(errors.channels[1].mse, printed["channels"][1]["mse"], 1e-6);
  EXPECT_THAT(text_of("error.svg"), HasSubstr(">v: input<"));

  const auto page = workflows::report(world, {.run = run_folder, .data = waves()});
  EXPECT_TRUE(page.is_held_out);
  EXPECT_NEAR(page.vrmse, errors.overall.vrmse, 1e-6);
  EXPECT_LE(page.baseline_vrmse, printed["persistence"]["vrmse"].get<double>() + 1e-6);
  EXPECT_THAT(read_file(page.file), HasSubstr(page.verdict));

  workflows::predict(world, {.run = run_folder, .data = waves(), .out = folder / "future.h5", .rollout = 3});
  EXPECT_EQ(values_in("future.h5").size(), 3U * 10 * 14 * 2);
}

TEST_F(Workflows, CheckTheirOwnOptionsAndReplaceNothingUnasked) {
  ASSERT_TRUE(succeeds(train("--ratio 4 --steps 2 --no-report --out run")));
  const std::string out = folder / "out.h5";
  const auto encode = [&](const std::function<void(workflows::EncodeOptions&)>& change) {
    return [this, out, change] {
      workflows::EncodeOptions options{.run = run_folder, .data = waves(), .out = out};
      change(options);
      workflows::encode(world, options);
    };
  };
  expect_refusal("`out` is required", encode([](auto& o) { o.out = ""; }));
  expect_refusal("`max_error` must be a number", encode([](auto& o) { o.max_error = NAN; }));
  expect_refusal("exclude each other", encode([](auto& o) { o.max_error = o.max_relative_error = 0.1; }));
  expect_refusal("`tile` must be a whole number", encode([](auto& o) { o.tile = {0}; }));
  expect_refusal("`device` must be one of", encode([](auto& o) { o.machine.device = "tpu"; }));
  expect_refusal("`data` is required", [&] { workflows::inspect(world, {}); });
  expect_refusal("`input` is required", [&] { workflows::decode(world, {.run = run_folder, .out = out}); });
  expect_refusal("`rollout` must be",
                 [&] { workflows::evaluate(world, {.run = run_folder, .data = waves(), .rollout = 0}); });
  EXPECT_FALSE(exists("out.h5"));

  write_file(out, "precious");
  expect_refusal("replace it with `overwrite`", encode([](auto&) {}));
  expect_refusal("replace it with `overwrite`", [&] { workflows::convert(world, {.data = waves(), .out = out}); });
  expect_refusal("replace it with `overwrite`", [&] { workflows::report(world, {.run = run_folder, .out = out}); });
  EXPECT_EQ(text_of("out.h5"), "precious");
}

TEST_F(Workflows, ReportRefusesARunOfReinforcementLearning) {
  ASSERT_TRUE(succeeds(train("--ratio 4 --steps 1 --no-report --out run")));
  nn::Checkpoint latest = nn::latest_checkpoint(run_folder, world).value_or(nn::Checkpoint());
  latest.contents.metadata.insert({{"held-out", "0"}, {"updates", "1"}});
  io::write_safetensors(latest.path, latest.contents);
  expect_refusal("is a run of whorl rl", [&] { workflows::report(world, {.run = run_folder}); });
}

}  // namespace
}  // namespace whorl::test
