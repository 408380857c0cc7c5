// `whorl rl` with whorl-les, on each device. tests/files/test_reinforcement.py has the faults.
#include <fmt/format.h>
#include <whorl/tests/apps/program.h>
#include <whorl/tests/support/devices.h>

namespace whorl::test {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

using Reinforcement = Program;

TEST_F(Reinforcement, LearnsAlikeOnEachDeviceAndGoesOnOnAnother) {
  ASSERT_TRUE(succeeds(run("whorl-les",
                           "--size 12 --energy 1.2 --spin-up 0.2 --snapshots 2 --interval 0.2 --threads 1 "
                           "--out states.h5 --out-size 8 --spectrum reference.csv")));
  write_file(folder / "les.toml", "size = 8\nelements = 8\npoints = 4\nactions = 2\n");
  const std::string command =
      "rl --parameters les.toml --starts states.h5:0 --held-out states.h5:1 --reference reference.csv --kmax 2 "
      "--convention textbook --elements 8 --points 4 --episodes 2 --epochs 1 --environments 1 --constants 0.1 ";
  for (const Device device : devices()) {
    const std::string name = device.is_cuda() ? "cuda" : "cpu";
    const Outcome outcome = whorl(fmt::format("{0}--iterations 1 --device {1} --out {1}", command, name));
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.log, HasSubstr(device.is_cuda() ? "on the GPU" : "on the CPU"));
    EXPECT_EQ(logged(name, "held_out_return").size(), 3);
    EXPECT_THAT(logged(name, "value_loss"), Pointwise(FloatNear(1e-3F), logged("cpu", "value_loss")));
  }
  const std::string last = gpus().empty() ? "cpu" : "cuda";
  const Outcome further = whorl(command + "--iterations 2 --device cpu --json --out " + last);
  ASSERT_TRUE(succeeds(further));
  EXPECT_THAT(further.log, HasSubstr("Continuing after 1 of 2"));
  EXPECT_EQ(further.json()["failures"], 0);
}

}  // namespace
}  // namespace whorl::test
