// The tasks, variance-sgd and the search on a GPU. tests/files checks what the CPU gives.
#include <whorl/nn/modules/precision.h>
#include <whorl/tests/apps/program.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/hdf5_files.h>

namespace whorl::test {
namespace {

using Surrogates = Program;

std::string flag_for(Device device) { return device.is_cuda() ? " --device cuda" : " --device cpu"; }

TEST_F(Surrogates, LearnAlikeOnEveryDeviceAndPrecision) {
  write_hdf5(folder / "flow.h5", "drag", {12}, std::vector<double>{3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8});
  for (const char* task : {"next-step --history 2 --unroll 2", "defilter", "regress --targets drag"}) {
    const std::string flags =
        std::string("--task ") + task +
        " --width 2 --depth 1 --optimizer variance-sgd --lr 0.03 --batch 4 --micro-batch 2 --steps 4"
        " --validation 0 --no-report --overwrite --out ";
    ASSERT_TRUE(succeeds(train(flags + "alone")));
    const std::vector<float> losses = logged("alone", "loss");
    const double error = whorl("eval alone --data flow.h5 --device cpu --json").json()["vrmse"];
    const Device device = devices().back();
    for (const auto& [precision, tolerance] :
         {std::pair{"fp32", 1e-3F}, {nn::has_fast_bf16(device) ? "bf16" : "auto", 3e-2F}}) {
      SCOPED_TRACE(task + flag_for(device) + " " + precision);
      const std::string machine = flag_for(device) + " --precision " + precision;
      ASSERT_TRUE(succeeds(train(flags + "other" += machine)));
      EXPECT_THAT(logged("other", "loss"), testing::Pointwise(testing::FloatNear(tolerance * losses[0]), losses));
      EXPECT_NEAR(whorl("eval other --data flow.h5 --json" + machine).json()["vrmse"], error, tolerance * error);
    }
  }
}

TEST_F(Surrogates, EachModelTakesItsConditionsAndItsRolloutsAlikeOnEveryDevice) {
  write_hdf5(folder / "flow.h5", "Re", {12}, counting({12}, 100));
  write_hdf5(folder / "flow.h5", "wall", {10, 14}, counting({10, 14}));
  ASSERT_TRUE(succeeds(train("--latent-size 8 --steps 0 --no-report --out coder")));
  for (const char* model : {"--inputs wall --periodic xy --divergence-free --nudge-spectrum 0.1",
                            "--model fno --modes 2 --inputs wall --parameters Re", "--model convnext --parameters Re",
                            "--model vit --parameters Re", "--latent-of coder --parameters Re"}) {
    SCOPED_TRACE(model);
    const std::string flags = std::string(model) +
                              " --task next-step --width 8 --depth 1 --unroll 3 --backprop 1"
                              " --unroll-from 0.5 --batch 2 --steps 4 --precision fp32 --no-report --overwrite";
    const auto predicted_on = [&](Device device) {
      EXPECT_TRUE(succeeds(train(flags + " --out run" + flag_for(device))));
      EXPECT_TRUE(succeeds(whorl("predict run --data flow.h5 --rollout 2 --precision fp32 --overwrite --out next.h5" +
                                 flag_for(device))));
      return values_in("next.h5");
    };
    const std::vector<float> expected = predicted_on(Device::cpu());
    EXPECT_THAT(predicted_on(devices().back()), testing::Pointwise(testing::FloatNear(2e-3F), expected));
  }
}

TEST_F(Surrogates, ASearchGivesItsTrialsTheDevice) {
  const Device device = devices().back();
  write_file(folder / "case.toml", "layers = ['conv out']\nsteps = 3\n[space]\nlr = [0.01, 0.1]");
  const Outcome search =
      whorl("tune case.toml --data flow.h5 --axes tyx --trials 2 --rungs 2 --json --out search" + flag_for(device));
  ASSERT_TRUE(succeeds(search));
  EXPECT_EQ(search.json()["total_steps"], 4);
  EXPECT_THAT(text_of("search/trials/0000/config.toml"), testing::HasSubstr(device.is_cuda() ? "\"cuda\"" : "\"cpu\""));
}

}  // namespace
}  // namespace whorl::test
