// The C interface treats parts of a period, masks and large fields as the commands do.
#include <fmt/format.h>
#include <whorl/core/memory/pool.h>
#include <whorl/tests/capi/solver.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>
#include <numbers>

namespace whorl::test {
namespace {

/// Returns frames of a wave that repeats after `period` cells along x.
std::vector<double> travelling_wave(Index frames, Index height, Index width, double period) {
  std::vector<double> values(frames * height * width);
  for (Index i = 0; i < std::ssize(values); ++i) {
    const Index row = i / width;
    values[i] =
        std::sin(2 * std::numbers::pi * static_cast<double>(i % width) / period + 0.3 * static_cast<double>(row));
  }
  return values;
}

constexpr const char* ring_data = "--data ring.h5 --axes tyx --periodic x --mask-invalid";

TEST_P(Solver, EncodesMaskedPartsOfAPeriodAndOtherBoxesAsTheCommandDoes) {
  write_hdf5(folder / "ring.h5", "p", {4, 6, 32}, travelling_wave(4, 6, 32, 32));
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4", ring_data));
  struct Case {
    Index width;
    double period;
    const char* periodic;  ///< What the solver must say, because the size misleads.
  };
  for (const auto& [width, period, periodic] :
       {Case{13, 32, nullptr}, Case{48, 48, nullptr}, Case{24, 24, "x"}, Case{32, 80, "none"}}) {
    SCOPED_TRACE(width);
    std::vector<double> stored = travelling_wave(2, 6, width, period);
    stored[width + 4] = NAN;
    const std::string file = fmt::format("field{}.h5", width);
    write_hdf5(folder / file, "p", {2, 6, width}, stored);
    ASSERT_TRUE(succeeds(apply_command("encode run --out latent.h5 --data " + file)));

    const SolverArray fields({.axes = "xyn", .order = WHORL_FORTRAN_ORDER, .device = GetParam()}, {width, 6, 2});
    fields.set(stored);
    ASSERT_TRUE(is_ok(whorl_set_periodic(model, nullptr)));
    if (periodic != nullptr) {
      EXPECT_TRUE(is_refused(call(whorl_encode, fields, output_for(fields, {.axes = "ncyx"})),
                             fmt::format("here \"{}\"", periodic)));
      ASSERT_TRUE(is_ok(whorl_set_periodic(model, periodic)));
    }
    const SolverArray latents = output_for(fields, {.axes = "ncyx", .device = GetParam()});
    ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
    expect_close(latents.get(), values_in("latent.h5", {"latent"}), 1);

    // Decoding needs no setting. A solver's latents hold no mask, so the masked cell gets a value.
    ASSERT_TRUE(is_ok(whorl_set_periodic(model, "auto")));
    ASSERT_TRUE(is_ok(call(whorl_decode, latents, fields)));
    const std::vector<float> restored = fields.get();
    double squares = 0;
    for (std::size_t i = 0; i < stored.size(); ++i)
      squares += std::isnan(stored[i]) ? 0 : std::pow(restored[i] - stored[i], 2);
    const double mse = apply_command("eval run --json --data " + file).json()["mse"];
    EXPECT_NEAR(squares / static_cast<double>(stored.size() - 1) / mse, 1, 1e-3);
  }
  EXPECT_TRUE(is_refused(whorl_set_periodic(model, "z"), "some of the letters yx"));
}

TEST_P(Solver, RollsOutAPartOfAPeriodAsPredictDoes) {
  write_hdf5(folder / "ring.h5", "p", {6, 6, 32}, travelling_wave(6, 6, 32, 32));
  ASSERT_NO_FATAL_FAILURE(train_and_load("--task next-step --width 2 --depth 1 --lr 0.03 --slice ::2", ring_data));
  EXPECT_EQ(described("stride"), "2");
  write_hdf5(folder / "part.h5", "p", {1, 6, 13}, travelling_wave(1, 6, 13, 32));
  ASSERT_TRUE(succeeds(apply_command("predict run --data part.h5 --rollout 2 --out future.h5")));
  const SolverArray history({.axes = "tyx", .device = GetParam()}, {1, 6, 13});
  const SolverArray future = output_for(history, {.axes = "tyx"}, 2);
  history.set(travelling_wave(1, 6, 13, 32));
  ASSERT_TRUE(is_ok(call(whorl_predict, history, future)));
  expect_close(future.get(), values_in("future.h5"), 1);
}

TEST_P(Solver, CutsAFieldIntoTilesWhereMemoryIsShort) {
  write_hdf5(folder / "line.h5", "p", {4, 64}, travelling_wave(4, 1, 64, 64));
  ASSERT_NO_FATAL_FAILURE(train_and_load("--layers 'conv 8 silu,conv 1 stride=2,latent,upsample,conv out'",
                                         "--data line.h5 --axes nx --periodic x"));
  constexpr Index width = 70'400;
  write_hdf5(folder / "long.h5", "p", {1, width}, travelling_wave(1, 1, width, 64));
  ASSERT_TRUE(succeeds(whorl("encode run --data long.h5 --out latent.h5 --device cpu")));
  const SolverArray fields({.axes = "x", .device = GetParam()}, {width});
  const SolverArray latents = output_for(fields, {.axes = "x"});
  fields.set(travelling_wave(1, 1, width, 64));

  // The first layer's output for the whole field would not fit.
  Pool& pool = Pool::of(GetParam());
  const std::size_t limit = pool.limit();
  pool.trim();
  pool.set_limit(pool.usage().in_use + 7 * width * sizeof(float));
  const int status = call(whorl_encode, fields, latents);
  pool.set_limit(limit);
  ASSERT_TRUE(is_ok(status));
  expect_close(latents.get(), values_in("latent.h5", {"latent"}), 1);
}

}  // namespace
}  // namespace whorl::test
