// Bad calls get a status and a message, and leave the model usable.
#include <whorl/core/memory/pool.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/tests/capi/solver.h>

#include <cmath>

namespace whorl::test {
namespace {

using testing::Each;

TEST_P(Solver, RefusesWhatCannotBeLoaded) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  const std::string weights = text_of("run/model.safetensors");
  write_file(folder / "cut.safetensors", weights.substr(0, weights.size() / 2));
  io::TensorFile bare = io::read_safetensors(folder / "run/model.safetensors");
  bare.metadata.clear();
  io::write_safetensors(folder / "bare.safetensors", bare);
  const auto load_other = [&](const std::string& name, const char* device, const char* precision = nullptr,
                              int threads = 0) {
    whorl_model* other = model;
    const int status = whorl_load((folder / name).c_str(), device, precision, threads, &other);
    EXPECT_EQ(other == nullptr, status != WHORL_OK);
    whorl_free(other);
    return status;
  };
  EXPECT_TRUE(is_refused(load_other("nowhere", "cpu"), "There is no run at"));
  EXPECT_TRUE(is_refused(load_other(".", "cpu"), "holds no model.safetensors"));
  EXPECT_TRUE(is_refused(load_other("cut.safetensors", device_name().c_str()), "cut.safetensors"));
  EXPECT_TRUE(is_refused(load_other("flow.h5", "cpu"), "flow.h5"));
  EXPECT_TRUE(
      is_refused(load_other("bare.safetensors", "cpu"), "which model. Give the folder that whorl train wrote."));
  for (const char* device : {"", "gpu", "cuda:", "cuda:0x", "cuda:99999999999"})
    EXPECT_TRUE(is_refused(load_other("run", device), "The device must be"));
  EXPECT_TRUE(is_refused(load_other("run", "cuda:99"), "GPU"));
  EXPECT_TRUE(is_refused(load_other("run", "cpu", "tf32"), "On this CPU, use the precision fp32"));
  EXPECT_TRUE(is_refused(load_other("run", "cpu", "fp64"), "not 'fp64'"));
  EXPECT_TRUE(is_refused(load_other("run", "cpu", nullptr, -1), "from 0 to 1024"));
  EXPECT_TRUE(is_refused(whorl_load("run", "cpu", nullptr, 0, nullptr), "NULL"));
  EXPECT_TRUE(is_ok(load_other("run/model.safetensors", nullptr)));

  const char* text = nullptr;
  EXPECT_TRUE(is_refused(whorl_describe(model, "colour", &text), "Choose from axes, channels"));
  EXPECT_TRUE(is_refused(whorl_describe(nullptr, "task", &text), "The model is NULL"));
  whorl_free(std::exchange(model, nullptr));
  EXPECT_THAT(whorl_message(), testing::HasSubstr("The model is NULL"));
}

TEST_P(Solver, RefusesArraysThatDoNotFit) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4 --normalize profile --periodic x"));
  const SolverArray fields({.axes = "ncyx"}, {1, 2, 10, 14});
  const SolverArray latents = output_for(fields, {.axes = "ncyx"});
  const whorl_array good = fields.c();
  const whorl_array output = latents.c();
  const auto encode = [&](const char* axes, std::vector<Index> shape, std::vector<Index> strides = {}) {
    whorl_array input{.data = good.data, .type = WHORL_FLOAT, .axes = axes};
    std::ranges::copy(shape, input.shape);
    std::ranges::copy(strides, input.strides);
    return whorl_encode(model, &input, &output);
  };
  for (const char* axes : {"", "cy", "czyx", "cyxx", "CYX", "ntcyxntcyx"})
    EXPECT_TRUE(is_refused(encode(axes, {1, 1, 1, 1, 1, 1}), "This model needs y, x,"));
  EXPECT_TRUE(is_refused(encode(nullptr, {}), "has the axes ''"));
  EXPECT_TRUE(is_refused(encode("yx", {10, 14}), "needs an axis c of 2"));
  EXPECT_TRUE(is_refused(encode("cyx", {1, 10, 14}), "(c=1, y=10, x=14), but the model needs (c=2, y=10, x=14)"));
  EXPECT_TRUE(is_refused(encode("cyx", {2, 9, 14}), "needs (c=2, y=10, x=14)"));  // the profile's height
  EXPECT_TRUE(is_refused(encode("cyx", {2, 10, 7}), "The latent array has the shape"));
  EXPECT_TRUE(is_refused(encode("ncyx", {3, 2, 10, 14}), "has 1 samples, but the other has 3"));
  EXPECT_TRUE(is_refused(encode("cyx", {2, 10, 0}), "Only n may be 0"));
  EXPECT_TRUE(is_refused(encode("ncyx", {-1, 2, 10, 14}), "Only n may be 0"));
  EXPECT_TRUE(is_refused(encode("ncyx", {INT64_MAX, 2, 10, INT64_MAX}), "limit"));
  for (const std::vector<Index>& strides :
       {std::vector<Index>{140, 13, 1}, {140, 14, 0}, {-140, 14, 1}, {INT64_MAX, 14, 1}})
    EXPECT_TRUE(is_refused(encode("cyx", {2, 10, 14}, strides), "keep the values apart"));

  const auto changed = [&](auto whorl_array::* member, auto value) {
    whorl_array input = good;
    input.*member = value;
    return whorl_encode(model, &input, &output);
  };
  EXPECT_TRUE(is_refused(changed(&whorl_array::data, nullptr), "data of the field array is NULL"));
  EXPECT_TRUE(is_refused(changed(&whorl_array::data, static_cast<char*>(good.data) + 1), "not aligned"));
  EXPECT_TRUE(is_refused(changed(&whorl_array::type, 0), "not WHORL_FLOAT or WHORL_DOUBLE"));
  EXPECT_TRUE(is_refused(changed(&whorl_array::order, 2), "not WHORL_C_ORDER"));
  EXPECT_TRUE(is_refused(whorl_decode(model, nullptr, &good), "latent array is NULL"));
  EXPECT_TRUE(is_refused(whorl_decode(model, &good, &good), "The latent array has the shape"));
  EXPECT_TRUE(is_refused(whorl_encode(nullptr, &good, &output), "The model is NULL"));
  EXPECT_TRUE(is_refused(whorl_predict(model, &good, &good), "predicts nothing"));
  EXPECT_TRUE(is_refused(whorl_input_shape(model, "cyx", nullptr), "NULL"));
  EXPECT_TRUE(is_refused(whorl_output_shape(model, "cyx", nullptr, "cyx", nullptr), "NULL"));
  EXPECT_THAT(latents.get(), Each(SolverArray::filler));

  whorl_array no_fields = good;
  whorl_array no_latents = output;
  no_fields.data = no_latents.data = nullptr;
  no_fields.shape[0] = no_latents.shape[0] = 0;
  EXPECT_TRUE(is_ok(whorl_encode(model, &no_fields, &no_latents)));
  EXPECT_TRUE(is_ok(whorl_decode(model, &no_latents, &no_fields)));
  EXPECT_TRUE(is_ok(whorl_encode(model, &good, &output)));
}

TEST_P(Solver, SaysWhereAValueIsNotFinite) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--task next-step --history 2 --width 2 --depth 1"));
  for (const Device place : places()) {
    const SolverArray history({.axes = "cyxt", .type = WHORL_DOUBLE, .device = place}, {2, 10, 14, 2});
    const SolverArray future = output_for(history, {.axes = "cyx", .device = place});
    for (const double bad : std::array<double, 3>{NAN, -INFINITY, 1e300}) {
      std::vector<double> values(560, 1);
      values[280 + (3 * 14 + 5) * 2 + 1] = bad;
      history.set(values);
      EXPECT_TRUE(is_refused(call(whorl_predict, history, future), "at (c=1, y=3, x=5, t=1)"));
      EXPECT_THAT(future.get(), Each(SolverArray::filler));
    }
    EXPECT_TRUE(is_refused(call(whorl_predict, future, future), "needs an axis t of 2"));
    EXPECT_TRUE(
        is_refused(call(whorl_encode, history, future), "task next-step, and has no latent. See whorl_predict."));
  }
}

TEST_P(Solver, StopsARolloutThatBlowsUpWhereTheCommandDoes) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--task next-step --layers 'conv out kernel=1'"));
  io::TensorFile file = io::read_safetensors(folder / "run/model.safetensors");
  file.tensors.at("layers.0.weight").values = {2, 0, 0, 2};
  file.tensors.at("layers.0.bias").values = {0, 0};
  io::write_safetensors(folder / "run/model.safetensors", file);
  ASSERT_NO_FATAL_FAILURE(load());

  const Outcome command = apply_command("predict run --data flow.h5 --rollout 30 --out future.h5");
  ASSERT_TRUE(fails(command, "blows up: at step ", 1));
  const Index step = std::stoi(command.log.substr(command.log.find("at step ") + 8));
  ASSERT_GT(step, 1);
  std::vector<float> start = values_in("flow.h5", {"u", "v"}, "tyx");
  start.resize(280);
  for (const Device place : places()) {
    const SolverArray history({.axes = "cyxt", .device = place}, {2, 10, 14, 1});
    const auto predict = [&](Index steps) {
      return call(whorl_predict, history, output_for(history, {.axes = "cyxt", .device = place}, steps));
    };
    history.set(start);
    EXPECT_TRUE(is_ok(predict(step - 1)));
    EXPECT_TRUE(is_refused(predict(step), "blows up: at step " + std::to_string(step) + ","));
    // Starting frames far outside the training data's range widen the limits.
    history.set(std::vector(280, 1e4));
    EXPECT_TRUE(is_ok(predict(2)));
  }
}

TEST_P(Solver, ReportsOverflowAndLackOfMemoryAndGoesOn) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4 --network-only"));
  const SolverArray fields({.axes = "cyx", .device = GetParam()}, {2, 10, 14});
  const SolverArray latents = output_for(fields, {.axes = "cyx", .device = GetParam()});
  latents.set(std::vector(280, 3.4e38));
  EXPECT_TRUE(is_refused(call(whorl_decode, latents, fields), "The model overflows"));

  latents.set(std::vector(280, 1.0));
  Pool& pool = Pool::of(GetParam());
  const std::size_t limit = pool.limit();
  pool.trim();
  pool.set_limit(pool.usage().in_use + 2000);
  const int status = call(whorl_decode, latents, fields);
  pool.set_limit(limit);
  EXPECT_TRUE(is_refused(status, "Out of memory on " + to_string(GetParam()), WHORL_OUT_OF_MEMORY));
  EXPECT_EQ(pool.usage().reserved, pool.usage().in_use);
  EXPECT_TRUE(is_ok(call(whorl_decode, latents, fields)));
}

}  // namespace
}  // namespace whorl::test
