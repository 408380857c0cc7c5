// Training for bytes, and encoding with such a model, on each device and on several ranks.
#include <fmt/format.h>
#include <whorl/core/device.h>
#include <whorl/tests/apps/program.h>

namespace whorl::test {
namespace {

using Bytes = Program;

TEST_F(Bytes, TrainingGivesTheSameLossesOnRanksAndOnAGpu) {
  const std::string flags = "--target-vrmse 0.1 --steps 3 --batch 2 --no-report --log-every 1 --out ";
  ASSERT_TRUE(succeeds(train(flags + "one --precision fp32")));
  const std::vector<float> losses = logged("one", "loss");
  ASSERT_EQ(losses.size(), 3);
  const auto expect_losses = [&](const std::string& run, float share) {
    EXPECT_THAT(logged(run, "loss"), testing::Pointwise(testing::FloatNear(share * losses[0]), losses)) << run;
  };
  ASSERT_TRUE(succeeds(train(flags + "three --precision fp32", 3)));
  expect_losses("three", 1e-3F);
  if (find_gpus().gpus.empty()) return;
  for (const std::string precision : {"fp32", "bf16"}) {
    ASSERT_TRUE(succeeds(train(fmt::format("{0}{1} --device cuda --precision {1}", flags, precision))));
    expect_losses(precision, precision == "fp32" ? 1e-3F : 0.1F);
  }
  const Outcome outcome = whorl("encode bf16 --data unseen.h5 --device cuda --no-embed-model --out coded.h5 --json");
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_NEAR(outcome.json()["vrmse"], 0.0975, 0.0025);
}

}  // namespace
}  // namespace whorl::test
