// Parameters, input fields and reduced-order models give a solver what they give whorl predict.
#include <whorl/tests/capi/solver.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>

namespace whorl::test {
namespace {

/// Adds a Reynolds number that rises through the training data, and a force that changes in time.
void write_conditions(const TemporaryFolder& folder) {
  write_hdf5(folder / "flow.h5", "Re", {12}, counting({12}, 100));
  write_hdf5(folder / "unseen.h5", "Re", {1}, {104});
  for (const auto& [file, frames] : {std::pair<const char*, Index>{"flow.h5", 12}, {"unseen.h5", 5}}) {
    std::vector<double> force = counting({frames, 10, 14});
    for (double& value : force) value = 3 + std::sin(0.37 * value);
    write_hdf5(folder / file, "force", {frames, 10, 14}, force);
  }
}

TEST_P(Solver, RollsOutWithTheConditionsThatItIsGiven) {
  write_conditions(folder);
  ASSERT_NO_FATAL_FAILURE(
      train_and_load("--task next-step --width 2 --depth 1 --lr 0.03 --parameters Re --inputs force"));
  ASSERT_TRUE(succeeds(apply_command("predict run --data unseen.h5 --rollout 3 --out future.h5")));
  EXPECT_EQ(described("parameters"), "Re");
  EXPECT_EQ(described("inputs"), "force");

  const SolverArray start({.axes = "tyxc", .device = GetParam()}, {1, 10, 14, 2});
  const SolverArray future = output_for(start, {.axes = "tcyx"}, 3);
  start.set(values_in("unseen.h5", {"u", "v"}, "tyx"));
  EXPECT_TRUE(is_refused(call(whorl_predict, start, future), "needs the parameter Re"));
  EXPECT_TRUE(is_refused(whorl_set_parameter(model, "Ma", 1), "Ma"));
  EXPECT_TRUE(is_refused(whorl_set_parameter(model, "Re", NAN), "finite"));
  ASSERT_TRUE(is_ok(whorl_set_parameter(model, "Re", 104)));
  EXPECT_TRUE(is_refused(call(whorl_predict, start, future), "needs the input fields force"));

  const auto set_force = [&](Index frames, Device place) {
    const SolverArray force({.axes = "xty", .type = WHORL_DOUBLE, .device = place}, {14, frames, 10});
    force.set(values_in("unseen.h5", {"force"}, "tyx"));
    const whorl_array array = force.c();
    return is_ok(whorl_set_inputs(model, &array));
  };
  ASSERT_TRUE(set_force(2, Device::cpu()));
  EXPECT_TRUE(is_refused(call(whorl_predict, start, future), "2 frames, but this call takes 3 steps"));
  for (const Device place : places()) {
    ASSERT_TRUE(set_force(3, place));
    ASSERT_TRUE(is_ok(call(whorl_predict, start, future)));
    expect_close(future.get(), values_in("future.h5"), 2);
  }
}

TEST_P(Solver, AppliesAConditionedAutoencoderAndTheDynamicsOfItsLatent) {
  write_conditions(folder);
  ASSERT_NO_FATAL_FAILURE(train_and_load("--latent-size 3 --parameters Re --lr 0.03"));
  ASSERT_TRUE(succeeds(apply_command("encode run --data unseen.h5 --out latent.h5")));
  ASSERT_TRUE(succeeds(apply_command("decode latent.h5 --out restored.h5")));
  const std::vector<float> unseen = values_in("unseen.h5", {"u", "v"}, "tyx");
  const SolverArray fields({.axes = "ncyx", .device = GetParam()}, {5, 2, 10, 14});
  const SolverArray latents = output_for(fields, {.axes = "ncyx"});
  fields.set(unseen);
  ASSERT_TRUE(is_ok(whorl_set_parameter(model, "Re", 104)));
  ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
  expect_close(latents.get(), values_in("latent.h5"), 1);
  ASSERT_TRUE(is_ok(call(whorl_decode, latents, fields)));
  expect_close(fields.get(), values_in("restored.h5"), 2);

  std::filesystem::rename(folder / "run", folder / "coder");
  ASSERT_NO_FATAL_FAILURE(train_and_load("--task next-step --latent-of coder --width 4"));
  ASSERT_TRUE(succeeds(apply_command("predict run --data unseen.h5 --rollout 3 --out future.h5")));
  const SolverArray start({.axes = "tyxc", .device = GetParam()}, {1, 10, 14, 2});
  const SolverArray future = output_for(start, {.axes = "tcyx"}, 3);
  start.set(unseen);
  ASSERT_TRUE(is_ok(whorl_set_parameter(model, "Re", 104)));
  ASSERT_TRUE(is_ok(call(whorl_predict, start, future)));
  expect_close(future.get(), values_in("future.h5"), 2);
}

}  // namespace
}  // namespace whorl::test
