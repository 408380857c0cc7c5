// The C interface gives what whorl encode, decode and predict give.
#include <whorl/io/select/dataset.h>
#include <whorl/nn/modules/precision.h>
#include <whorl/tests/capi/solver.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>

namespace whorl::test {
namespace {

using testing::ElementsAre;

const char* narrowest_precision(Device device) { return nn::can_run(nn::Precision::bf16, device) ? "bf16" : "fp32"; }

const std::map<char, Index> unseen_sizes{{'n', 5}, {'t', 2}, {'c', 2}, {'y', 10}, {'x', 14}};
constexpr const char* small_unet = " --width 2 --depth 1 --lr 0.03";

std::vector<double> waves(Index count, double mean = 0) {
  std::vector<double> values(count);
  for (Index i = 0; i < count; ++i) values[i] = mean + std::sin(0.37 * static_cast<double>(i));
  return values;
}

TEST_P(Solver, EncodesAndDecodesAsTheCommandsDoInEveryLayout) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  ASSERT_TRUE(succeeds(apply_command("encode run --data unseen.h5 --out latent.h5")));
  ASSERT_TRUE(succeeds(apply_command("decode run latent.h5 --out restored.h5")));
  const std::vector<float> unseen = values_in("unseen.h5", {"u", "v"}, "tyx");
  const std::vector<float> latent = values_in("latent.h5");
  const std::vector<float> restored = values_in("restored.h5");

  check_property(
      [&] {
        const auto any_layout = [] {
          Layout layout{.axes = "cnxy",
                        .type = *rc::gen::element<int>(WHORL_FLOAT, WHORL_DOUBLE),
                        .order = *rc::gen::element<int>(WHORL_C_ORDER, WHORL_FORTRAN_ORDER),
                        .ghosts = *rc::gen::element(0, 1)};
          layout.device = places()[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, places().size()))];
          for (int turn = *rc::gen::resize(100, rc::gen::inRange(0, 24)); turn > 0; --turn)
            std::ranges::next_permutation(layout.axes);
          return layout;
        };
        const Layout layout = any_layout();
        const SolverArray fields(layout, shape_for(layout.axes, unseen_sizes));
        const SolverArray latents = output_for(fields, any_layout());
        fields.set(unseen);
        EXPECT_TRUE(is_ok(call(whorl_encode, fields, latents)));
        expect_close(latents.get(), latent, 1);
        EXPECT_EQ(fields.get(), unseen);

        latents.set(latent);
        EXPECT_TRUE(is_ok(call(whorl_decode, latents, fields)));
        expect_close(fields.get(), restored, 2);
        RC_ASSERT(!HasFailure());
      },
      24);
}

TEST_P(Solver, AgreesForOtherModelsNormalisationsAndPrecisions) {
  struct Case {
    const char* flags;
    const char* precision;
  };
  for (const auto& [flags, precision] :
       {Case{"--model ai4hpc --normalize minmax", narrowest_precision(GetParam())},
        Case{"--normalize profile --periodic x", "auto"}, Case{"--latent-size 3 --normalize none", "fp32"}}) {
    SCOPED_TRACE(flags);
    ASSERT_NO_FATAL_FAILURE(train_and_load(flags));
    ASSERT_NO_FATAL_FAILURE(load(precision));
    ASSERT_TRUE(succeeds(apply_command("encode run --data unseen.h5 --out latent.h5", precision)));
    ASSERT_TRUE(succeeds(apply_command("decode run latent.h5 --out restored.h5", precision)));
    const double share = described("precision") == "bf16" ? 2e-2 : 2e-5;
    for (const Device place : places()) {
      const SolverArray fields({.axes = "ncyx", .device = place}, {5, 2, 10, 14});
      const SolverArray latents = output_for(fields, {.axes = "ncyx", .device = place});
      fields.set(values_in("unseen.h5", {"u", "v"}, "tyx"));
      ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
      expect_close(latents.get(), values_in("latent.h5"), 1, share);
      latents.set(values_in("latent.h5"));
      ASSERT_TRUE(is_ok(call(whorl_decode, latents, fields)));
      expect_close(fields.get(), values_in("restored.h5"), 2, share);
    }
  }
}

TEST_P(Solver, KnowsSpaceAxesByTheNamesThatTrainingGaveThem) {
  const std::vector<double> stored = waves(2 * 9 * 6 * 5);
  write_hdf5(folder / "box.h5", "p", {2, 9, 6, 5}, stored);
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4", "--data box.h5 --axes nxzy"));
  ASSERT_TRUE(succeeds(apply_command("encode run --data box.h5 --out latent.h5")));
  ASSERT_TRUE(succeeds(apply_command("decode run latent.h5 --out restored.h5")));
  EXPECT_EQ(described("axes"), "xzy");

  const auto by_name = [](const auto& values) {
    std::vector<float> moved(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) moved[i / 270 * 270 + i % 30 * 9 + i / 30 % 9] = values[i];
    return moved;
  };
  const SolverArray fields({.axes = "xyzn", .order = WHORL_FORTRAN_ORDER, .device = GetParam()}, {9, 5, 6, 2});
  const SolverArray latents = output_for(fields, {.axes = "nczyx"});
  fields.set(by_name(stored));
  ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
  ASSERT_TRUE(is_ok(call(whorl_decode, latents, fields)));
  expect_close(fields.get(), by_name(values_in("restored.h5")), 1);
}

TEST_P(Solver, KeepsSmallFluctuationsOfDoublesAboutALargeMean) {
  const std::vector<double> pressure = waves(4 * 32, 1e9);
  write_hdf5(folder / "line.h5", "p", {4, 32}, pressure, {.type = StoredType::float64});
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 2", "--data line.h5 --axes nx"));
  ASSERT_TRUE(succeeds(apply_command("encode run --data line.h5 --out latent.h5")));
  for (const Device place : places()) {
    const SolverArray fields({.axes = "nx", .type = WHORL_DOUBLE, .device = place}, {4, 32});
    const SolverArray latents = output_for(fields, {.axes = "nxc"});
    fields.set(pressure);
    ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
    expect_close(latents.get(), values_in("latent.h5"), 1);

    // float32 has steps of 64 here.
    ASSERT_TRUE(is_ok(call(whorl_decode, latents, fields)));
    const Tensor restored = fields.memory().to(Device::cpu());
    for (Index i = 0; i < restored.size(); ++i) ASSERT_NEAR(restored.data<double>()[i], pressure[i], 0.5);
  }
}

TEST_P(Solver, RollsOutAsPredictDoes) {
  ASSERT_NO_FATAL_FAILURE(train_and_load(std::string("--task next-step --history 2") + small_unet));
  for (const char* precision : {"auto", narrowest_precision(GetParam())}) {
    ASSERT_NO_FATAL_FAILURE(load(precision));
    EXPECT_EQ(described("precision"), precision == std::string("auto") ? "fp32" : precision);
    ASSERT_TRUE(succeeds(apply_command("predict run --data unseen.h5 --rollout 3 --out future.h5", precision)));
    const double share = described("precision") == "bf16" ? 2e-2 : 2e-5;
    for (const Device place : places()) {
      const Layout layout{.axes = "xyct", .type = WHORL_DOUBLE, .order = WHORL_FORTRAN_ORDER, .device = place};
      const SolverArray history(layout, {14, 10, 2, 2});
      const SolverArray future = output_for(history, {.axes = "ytxc", .ghosts = 1, .device = place}, 3);
      history.set(values_in("unseen.h5", {"u", "v"}, "tyx"));
      ASSERT_TRUE(is_ok(call(whorl_predict, history, future)));
      std::vector<float> expected = values_in("future.h5");
      expect_close(future.get(), expected, 2, share);

      ASSERT_TRUE(is_ok(call(whorl_predict, history, history)));
      expected.resize(2 * 280);
      expect_close(history.get(), expected, 2, share);
    }
  }
}

TEST_P(Solver, DefiltersAndRegressesAsPredictDoes) {
  write_hdf5(folder / "flow.h5", "forces", {12, 3}, waves(36, 5));
  for (const auto& [task, axes, channels] :
       {std::tuple{"defilter", "nyxc", 2}, std::tuple{"regress --targets forces", "cn", 3}}) {
    SCOPED_TRACE(task);
    ASSERT_NO_FATAL_FAILURE(train_and_load(std::string("--task ") + task + small_unet));
    ASSERT_TRUE(succeeds(apply_command("predict run --data unseen.h5 --out predicted.h5")));
    for (const Device place : places()) {
      const SolverArray input({.axes = "ncyx", .device = place}, {5, 2, 10, 14});
      const SolverArray output = output_for(input, {.axes = axes, .type = WHORL_DOUBLE, .device = place});
      input.set(values_in("unseen.h5", {"u", "v"}, "tyx"));
      ASSERT_TRUE(is_ok(call(whorl_predict, input, output)));
      expect_close(output.get(),
                   channels == 2 ? values_in("predicted.h5") : values_in("predicted.h5", {"targets"}, "nx"), channels);
    }
  }
  EXPECT_EQ(described("task"), "regress");
  EXPECT_EQ(std::ranges::count(described("targets"), ','), 2);
  std::array<Index, 4> shape{};
  ASSERT_TRUE(is_ok(whorl_input_shape(model, "xycn", shape.data())));
  EXPECT_THAT(shape, ElementsAre(14, 10, 2, 0));
}

TEST_P(Solver, MasksWhatTheRunMasks) {
  std::vector<double> stored = waves(6 * 48);
  for (std::size_t i = 0; i < stored.size(); i += 48) stored[i + 7] = NAN;
  stored[3] = INFINITY;
  write_hdf5(folder / "holes.h5", "p", {6, 6, 8}, stored);
  ASSERT_NO_FATAL_FAILURE(train_and_load(std::string("--task next-step --history 2 --mask-invalid") + small_unet,
                                         "--data holes.h5 --axes tyx"));
  ASSERT_TRUE(succeeds(apply_command("predict run --data holes.h5 --rollout 3 --out future.h5")));
  const io::Dataset file({.paths = {folder / "future.h5"}, .mask_invalid = true});
  std::vector<float> expected;
  for (Index frame = 0; frame < file.size(); ++frame)
    file.scan(frame,
              [&](std::span<const double> piece) { expected.insert(expected.end(), piece.begin(), piece.end()); });
  ASSERT_EQ(std::ranges::count_if(expected, [](float value) { return std::isnan(value); }), 3);
  for (const Device place : places()) {
    const SolverArray history({.axes = "tyx", .device = place}, {2, 6, 8});
    const SolverArray future = output_for(history, {.axes = "tyx", .device = place}, 3);
    history.set(stored);
    ASSERT_TRUE(is_ok(call(whorl_predict, history, future)));
    expect_close(future.get(), expected, 1);
  }
}

TEST_P(Solver, DescribesItsModel) {
  ASSERT_NO_FATAL_FAILURE(train_and_load(std::string("--task next-step --history 3 --stride 2") + small_unet));
  EXPECT_EQ(described("task"), "next-step");
  EXPECT_EQ(described("channels"), "u,v");
  EXPECT_EQ(described("axes"), "yx");
  EXPECT_EQ(described("stride"), "2");
  EXPECT_EQ(described("device"), to_string(GetParam()));
  EXPECT_EQ(described("precision"), "fp32");
  std::array<Index, 4> input{};
  ASSERT_TRUE(is_ok(whorl_input_shape(model, "tcyx", input.data())));
  EXPECT_THAT(input, ElementsAre(3, 2, 0, 0));
  input = {3, 2, 7, 9};
  std::array<Index, 5> output{};
  ASSERT_TRUE(is_ok(whorl_output_shape(model, "tcyx", input.data(), "xyctn", output.data())));
  EXPECT_THAT(output, ElementsAre(9, 7, 2, 1, 1));
}

}  // namespace
}  // namespace whorl::test
