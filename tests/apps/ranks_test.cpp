// The program under mpirun.
#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/tests/apps/program.h>
#include <whorl/tests/nn/expected.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>

namespace whorl::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;
using Ranks = Program;

TEST_F(Ranks, FollowPyTorchWithThePlainFlagsAndSayWhenTheyShareAGpu) {
  write_pattern_samples(folder / "pattern.h5", {3, 13, 18});
  const auto model = nn::Autoencoder::create(nn::design_autoencoder("ai4hpc", 2, {.c = 3}));
  model->initialize(Device::cpu());
  const io::TensorFile before = with_pattern_weights(nn::export_weights(*model));
  io::write_safetensors(folder / "init.safetensors", before);

  for (const Device device : devices()) {
    const Outcome outcome = whorl(
        std::string("train --data pattern.h5 --model ai4hpc --init init.safetensors --batch 4 --lr 0.01 --steps 5") +
            plain_flags + " --out run --overwrite --device " + (device.is_cuda() ? "cuda" : "cpu"),
        3, "WHORL_EMULATOR_GPUS=1 CUDA_VISIBLE_DEVICES=0");
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_EQ(outcome.log.find("Ranks share a GPU") != std::string::npos, device.is_cuda());
    expect_pytorchs_training("ai4hpc", logged("run", "loss"), before,
                             io::read_safetensors(folder / "run/model.safetensors"));
  }
}

// Of 11 samples, the last batch has one, so two ranks sit it out. So they do in validation.
TEST_F(Ranks, GiveWhatOneDoesFromTrainingToDecoding) {
  const std::string flags = "--model ai4hpc --optimizer sgd --batch 5 --crop 8,12 --epochs 2 --out ";
  ASSERT_TRUE(succeeds(train(flags + "one")));
  ASSERT_TRUE(succeeds(train(flags + "three", 3)));
  EXPECT_THAT(logged("three", "loss"), Pointwise(FloatNear(1e-4), logged("one", "loss")));
  EXPECT_THAT(logged("three", "val_loss"), Pointwise(FloatNear(1e-4), logged("one", "val_loss")));

  const auto alone = whorl("eval one --data unseen.h5 --json").json();
  const auto together = whorl("eval one --data unseen.h5 --json", 3).json();
  for (const char* key : {"samples", "mse", "vrmse", "max_error", "psnr"}) EXPECT_NEAR(together[key], alone[key], 1e-4);

  ASSERT_TRUE(succeeds(whorl("encode one --data unseen.h5 --out latent-1.h5")));
  ASSERT_TRUE(succeeds(whorl("decode one latent-1.h5 --samples 3: --out fields-1.h5")));
  ASSERT_TRUE(succeeds(whorl("encode one --data unseen.h5 --out latent-2.h5", 2)));
  ASSERT_TRUE(succeeds(whorl("decode one latent-2.h5 --samples 3: --out fields-2.h5", 3)));
  EXPECT_THAT(values_in("latent-2.h5"), Pointwise(FloatNear(1e-4), values_in("latent-1.h5")));
  EXPECT_THAT(values_in("fields-2.h5"), Pointwise(FloatNear(1e-4), values_in("fields-1.h5")));
}

TEST_F(Ranks, MaskAlikeOnEveryDevice) {
  std::vector<double> values = counting({5, 6, 6});
  for (std::size_t i = 0; i < values.size(); i += 7) values[i] = NAN;
  write_hdf5(folder / "holes.h5", "u", {5, 6, 6}, values);
  const std::string flags =
      "train --data holes.h5 --axes tyx --mask-invalid --ratio 2 --batch 2 --steps 6 --overwrite ";
  ASSERT_TRUE(succeeds(whorl(flags + "--device cpu --out one")));
  for (const Device device : devices()) {
    ASSERT_TRUE(succeeds(whorl(flags + (device.is_cuda() ? "--device cuda --out two" : "--device cpu --out two"), 2)));
    EXPECT_THAT(logged("two", "loss"), Pointwise(FloatNear(device.is_cuda() ? 2e-2 : 1e-5), logged("one", "loss")));
  }
}

TEST_F(Ranks, AllEndWithOneMessageOnBadInput) {
  write_file(folder / "cut.h5", text_of("flow.h5").substr(0, 5000));
  write_hdf5(folder / "uneven.h5", "u", {4, 6, 6}, counting({4, 6, 6}));
  write_hdf5(folder / "uneven.h5", "v", {4, 6, 7}, counting({4, 6, 7}));
  std::vector<double> values = counting({4, 6, 6});
  values.back() = NAN;  // which only the last rank reads
  write_hdf5(folder / "nan.h5", "u", {4, 6, 6}, values);

  for (const int ranks : {0, 2}) {
    const auto train_on = [&](const std::string& flags) {
      return whorl("train --axes tyx --ratio 2 --steps 2 --out run --data " + flags, ranks,
                   "WHORL_EMULATOR_GPUS=0 CUDA_VISIBLE_DEVICES=");
    };
    EXPECT_TRUE(fails(train_on("missing.h5"), "missing.h5"));
    EXPECT_TRUE(fails(train_on("cut.h5"), "truncated"));
    EXPECT_TRUE(fails(train_on("flow.h5 --fields u,w"), "has no field w"));
    EXPECT_TRUE(fails(train_on("uneven.h5 --fields u,v"), "(4, 6, 7)"));
    EXPECT_TRUE(fails(train_on("nan.h5 --normalize none"), "NaN"));
    EXPECT_TRUE(fails(train_on("flow.h5 --device cuda"), "GPU"));
    EXPECT_TRUE(fails(whorl("bench step --model ai4hpc --shape 100000,3,2048,2048", ranks), "Out of memory", 1));
  }
  EXPECT_FALSE(exists("run"));
}

}  // namespace
}  // namespace whorl::test
