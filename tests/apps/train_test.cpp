#include <whorl/io/support/safetensors.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/tests/apps/program.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/hdf5_files.h>

namespace whorl::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Train = Program;

TEST_F(Train, LowersTheErrorOnUnseenDataOnEveryDevice) {
  for (const Device device : devices()) {
    const std::string flags = std::string("--ratio 8 --batch 4 --lr 0.01 --network-only --overwrite --device ") +
                              (device.is_cuda() ? "cuda" : "cpu");
    ASSERT_TRUE(succeeds(train(flags + " --steps 0 --out untrained")));
    ASSERT_TRUE(succeeds(train(flags + " --steps 100 --out trained")));
    const double before = whorl("eval untrained --data unseen.h5 --json").json()["vrmse"];
    const double after = whorl("eval trained --data unseen.h5 --json").json()["vrmse"];
    EXPECT_LT(after, 0.2 * before) << to_string(device);
    EXPECT_THAT(text_of("trained/config.toml"),
                HasSubstr(nn::has_fast_bf16(device) ? "precision = \"auto\"" : "precision = \"fp32\""));
  }
}

TEST_F(Train, TheDefaultBatchSuitsTheDeviceAndAContinuedRunKeepsIt) {
  if (gpus().empty() || !gpu_of(gpus().front()).is_emulated()) GTEST_SKIP() << "only an emulated GPU changes its size";
  write_waves("many.h5", 1600, 64, 64);
  const auto settings = [&](const std::string& multiprocessors, const std::string& flags) {
    EXPECT_TRUE(
        succeeds(whorl("train --data many.h5 --axes tyx --threads 1 --stats-samples 4 --no-report --out run " + flags,
                       0, "WHORL_EMULATOR_MULTIPROCESSORS=" + multiprocessors)));
    return text_of("run/config.toml");
  };
  const auto has = [](const std::string& line) { return HasSubstr("\n" + line); };
  const std::string fresh = "--overwrite --validation 0 --steps 0 --layers ";
  const std::string small = fresh + "'conv out kernel=1' ";

  EXPECT_THAT(settings("132", small + "--device cpu"), AllOf(has("batch = 16\n"), Not(has("base-batch"))));
  EXPECT_THAT(settings("40", small + "--task next-step"), has("batch = 40\n"));  // 20 times the CPU's
  EXPECT_THAT(settings("132", small + "--lr 0.001"), AllOf(has("batch = 200\n"), Not(has("base-batch"))));  // an eighth
  // 2,000 steps over 1,598 samples.
  EXPECT_THAT(settings("132", "--overwrite --epochs 50 --pause-at 0 --validation 0.001 --layers 'conv out kernel=1'"),
              has("batch = 39\n"));
  // Three fields of 8 MiB a sample, in a quarter of 8 GiB.
  EXPECT_THAT(settings("132", fresh + "'conv 512 kernel=1 silu' 'conv out kernel=1'"), has("batch = 64\n"));

  const auto of_the_gpu = AllOf(has("batch = 200\n"), has("base-batch = 50\n"));
  EXPECT_THAT(settings("132", small), of_the_gpu);
  EXPECT_THAT(settings("2", "--steps 1 --device cpu --layers 'conv out kernel=1'"),
              AllOf(of_the_gpu, has("steps = 1\n")));
}

// One sample, and weights that stand still: only a shift can change the loss.
TEST_F(Train, ShiftsSamplesAgainstThePatchesUnlessToldNotTo) {
  write_waves("one.h5", 1, 16, 16);
  const std::string flags = "train --data one.h5 --axes tyx --device cpu --ratio 1 --lr 0 --steps 6 --out ";
  ASSERT_TRUE(succeeds(whorl(flags + "shifted")));
  ASSERT_TRUE(succeeds(whorl(flags + "still --augment none")));
  EXPECT_THAT(logged("shifted", "loss"), Not(testing::Each(logged("shifted", "loss")[0])));
  EXPECT_THAT(logged("still", "loss"), testing::Each(logged("still", "loss")[0]));
}

TEST_F(Train, AutoPrecisionReachesAnErrorThatBf16RoundsAway) {
  const Device device = devices().back();
  if (!nn::has_fast_bf16(device)) GTEST_SKIP() << "no device has fast bf16";
  const std::string on = device.is_cuda() ? " --device cuda" : " --device cpu";
  const std::string flags = "--ratio 2 --batch 2 --lr 1e-4 --steps 20 --augment none --network-only --no-report" + on;
  const auto error = [&](const std::string& arguments) -> double {
    return whorl("eval " + arguments + " --data unseen.h5 --json" + on).json()["vrmse"];
  };
  ASSERT_TRUE(succeeds(train(flags + " --precision bf16 --out rounded")));
  EXPECT_GT(error("rounded --precision bf16"), 2e-3);
  EXPECT_THAT(text_of("rounded/metrics.jsonl"), HasSubstr(R"("precision": "bf16")"));

  // The starting POD is already better than bf16.
  const Outcome outcome = train(flags + " --out run");
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.log, HasSubstr("From step 1 on, training is in fp32"));
  EXPECT_THAT(logged("run", "rounding"), ElementsAre(testing::Gt(1)));
  EXPECT_LT(error("run --precision auto"), 1e-3);

  ASSERT_TRUE(succeeds(whorl("train run/config.toml --no-report --out again")));
  EXPECT_TRUE(text_of("again/model.safetensors") == text_of("run/model.safetensors"));
}

TEST_F(Train, KeepsItsRecords) {
  const Outcome outcome = train(
      "--epochs 2 --batch 4 --validation 0.2 --lr 0.01 --warmup 2 --schedule constant --checkpoint-every 2 --out run");
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.log, testing::ContainsRegex("100%  step 6  loss .* samples/s .* left\n"));
  EXPECT_THAT(outcome.log, Not(HasSubstr("\r")));
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(logged("run", "step"), ElementsAre(0, 1, 2, 3, 3, 4, 5, 6, 6));  // with the validations
  EXPECT_THAT(logged("run", "epoch"), ElementsAre(0, 1, 1, 1, 1, 2, 2, 2, 2));
  EXPECT_THAT(logged("run", "lr"), ElementsAre(0.005F, 0.01F, 0.01F, 0.01F, 0.01F, 0.01F));
  EXPECT_EQ(logged("run", "val_loss").size(), 3);
  EXPECT_EQ(nn::list_checkpoints(folder / "run").size(), 2);
  EXPECT_EQ(nlohmann::json::parse(text_of("run/status.json"))["status"], "finished");
}

TEST_F(Train, ValidatesOnOtherFilesWithoutLearningFromThem) {
  ASSERT_TRUE(succeeds(train("--model ai4hpc --steps 2 --normalize none --val-data unseen.h5 --out with")));
  ASSERT_TRUE(succeeds(train("--model ai4hpc --steps 2 --normalize none --validation 0 --out without")));
  EXPECT_TRUE(text_of("with/latest.safetensors") == text_of("without/model.safetensors"));
  const double mse = whorl("eval with/latest.safetensors --data unseen.h5 --device cpu --json").json()["mse"];
  EXPECT_NEAR(logged("with", "val_loss").back(), mse, 1e-5 * mse);
}

TEST_F(Train, StopsWhenItsTimeBudgetIsSpent) {
  ASSERT_TRUE(succeeds(train("--time-budget 0.2 --out run")));
  EXPECT_GE(logged("run", "seconds").back(), 0.2F);
  EXPECT_THAT(train("--time-budget 0.2 --out run").log, HasSubstr("no steps left"));
}

TEST_F(Train, ContinuesAnInterruptedRunBitForBit) {
  const std::string flags = "--model ai4hpc --steps 7 --batch 3 --crop 8 --checkpoint-every 5 --out run";
  ASSERT_TRUE(succeeds(train(flags)));
  const std::string model = text_of("run/model.safetensors");
  const std::vector<float> losses = logged("run", "loss");

  std::filesystem::remove(nn::list_checkpoints(folder / "run").back());
  std::filesystem::remove(folder / "run/model.safetensors");
  EXPECT_THAT(train(flags).log, HasSubstr("Continuing from step 5."));
  EXPECT_TRUE(text_of("run/model.safetensors") == model);
  EXPECT_EQ(logged("run", "loss"), losses);
}

TEST_F(Train, KeepsItsPlaceInTheEpochsWhenTheBatchChanges) {
  const std::string flags = "--epochs 3 --validation 0 --checkpoint-every 9 --out run --batch ";
  ASSERT_TRUE(succeeds(train(flags + "2")));
  std::filesystem::remove(nn::list_checkpoints(folder / "run").back());
  ASSERT_TRUE(succeeds(train(flags + "6")));
  EXPECT_THAT(logged("run", "epoch"), ElementsAre(1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3));
  EXPECT_THAT(train("--epochs 3 --validation 0 --out run").log, HasSubstr("no steps left"));
}

TEST_F(Train, KeepsItsModelWhenValidationFails) {
  for (const char* name : {"u", "v"}) write_hdf5(folder / "huge.h5", name, {1, 10, 14}, counting({1, 10, 14}, 1e30));
  EXPECT_TRUE(fails(train("--steps 1 --loss mse --val-data huge.h5 --out run"), "validation loss is not finite", 1));
  EXPECT_TRUE(exists("run/model.safetensors"));
}

TEST_F(Train, StaysOutOfAFolderThatAnotherJobHolds) {
  std::filesystem::create_directory(folder / "run");
  EXPECT_TRUE(fails(whorl("train --data flow.h5 --axes tyx --steps 1 --out run", 0, "flock run/.lock"), "Another job"));
  EXPECT_TRUE(succeeds(train("--steps 1 --out run")));
}

TEST_F(Train, RefusesAnotherRunInItsFolderUnlessToldToOverwrite) {
  ASSERT_TRUE(succeeds(train("--steps 2 --out run")));
  const std::string model = text_of("run/model.safetensors");
  const std::string config = text_of("run/config.toml");
  write_waves("other.h5", 12, 10, 14, 1);
  EXPECT_TRUE(fails(train("--steps 4 --out run --model ai4hpc"), "with --model cae, not ai4hpc"));
  EXPECT_TRUE(fails(train("--steps 4 --out run --ratio 4"), "with --ratio 16, not 4"));
  EXPECT_TRUE(fails(train("--steps 4 --out run --data unseen.h5"), "on other data"));
  EXPECT_TRUE(fails(whorl("train --steps 4 --out run --data other.h5 --axes tyx"), "on other data of the same shape"));
  EXPECT_TRUE(fails(train("--steps 4 --out run --init run/model.safetensors"), "did not start from this --init"));
  EXPECT_TRUE(fails(train("--steps 4 --out run --init run/model.safetensors --overwrite"), "which this command reads"));
  EXPECT_TRUE(fails(train("--steps 4 --out run --init typo.safetensors"), "typo.safetensors"));
  EXPECT_TRUE(fails(train("--steps 2 --out run --lr 0.1"), "--lr 0.1 (was 0.002) would change nothing"));
  EXPECT_TRUE(text_of("run/model.safetensors") == model);
  EXPECT_EQ(text_of("run/config.toml"), config);

  EXPECT_THAT(train("--steps 3 --out run").log, HasSubstr("Continuing from step 2 with --steps 3 (was 2)"));
  EXPECT_TRUE(succeeds(train("--steps 1 --validation 0 --out run --model ai4hpc --overwrite")));
  EXPECT_THAT(logged("run", "step"), ElementsAre(1));
}

TEST_F(Train, LeavesAUsersOwnFilesAlone) {
  write_file(folder / "config.toml", "# mine\n");
  write_file(folder / "status.json", "{}");
  EXPECT_TRUE(fails(train("--steps 1 --out ."), "holds a config.toml"));
  EXPECT_EQ(text_of("config.toml"), "# mine\n");
  EXPECT_TRUE(fails(train("--steps 1 --out unseen.h5"), "Cannot make the folder unseen.h5"));
}

TEST_F(Train, SaysThatItDivergedAndGoesOnAtALowerRate) {
  const std::string flags = "--optimizer sgd --clip 0 --loss mse --normalize none --steps 30 --out run";
  EXPECT_TRUE(fails(train(flags + " --lr 1000"), "Training diverged", 1));
  EXPECT_EQ(nlohmann::json::parse(text_of("run/status.json"))["status"], "failed");
  const double mse = whorl("eval run --data flow.h5 --slice 11: --device cpu --json").json()["mse"];
  EXPECT_NEAR(mse, logged("run", "val_loss").front(), 1e-4 * mse);  // the starting weights are the best
  EXPECT_TRUE(succeeds(train(flags + " --lr 1e-8")));
}

class RealFlows : public Program {
 protected:
  void expect_learning(const std::string& name, const std::string& flags, double highest_vrmse) const {
    const std::string data = "--device cpu --data '" + (data_folder() / name).string();
    ASSERT_TRUE(succeeds(whorl("train " + data + "/train.h5' --network-only --no-report --out run " + flags)));
    EXPECT_LT(whorl("eval run --json " + data + "/test.h5'").json()["vrmse"], highest_vrmse);
  }
};

// An untrained model scores about 1 on both.
TEST_F(RealFlows, AreLearned) {
  if (!std::filesystem::exists(data_folder() / "jet")) GTEST_SKIP() << "there is no " << data_folder();
  expect_learning("jet", "--fields u,v --axes tyx --ratio 16 --crop 32 --batch 4 --lr 0.01 --steps 150", 0.3);
  expect_learning("hit", "--fields u,v,w --axes tzyx --ratio 8 --crop 12 --batch 1 --steps 150 --overwrite", 0.7);
}

}  // namespace
}  // namespace whorl::test
