#include <fmt/format.h>
#include <whorl/tests/capi/solver.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/hdf5_files.h>

#include <cmath>
#include <numbers>

namespace whorl::test {

INSTANTIATE_TEST_SUITE_P(, Solver, testing::ValuesIn(devices()));

SolverArray::SolverArray(Layout layout, const std::vector<Index>& shape) : layout_(std::move(layout)), places_{0} {
  std::vector<Index> strides(shape.size());
  Index size = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = layout_.order == WHORL_C_ORDER ? shape.size() - 1 - i : i;
    strides[axis] = size;
    places_[0] += layout_.ghosts * size;
    size *= shape[axis] + 2 * layout_.ghosts;
  }
  for (const char letter : std::string("ntzyxc")) {
    const std::size_t axis = layout_.axes.find(letter);
    if (axis == std::string::npos) continue;
    for (const Index place : std::exchange(places_, {})) {
      for (Index i = 0; i < shape[axis]; ++i) places_.push_back(place + i * strides[axis]);
    }
  }
  memory_ = Tensor::empty({.c = size}, layout_.device, layout_.type == WHORL_FLOAT ? DType::float32 : DType::float64);
  memory_.assign(std::vector(size, filler));
  array_ = {.data = memory_.view().flat_slice(places_[0], 1).data, .type = layout_.type, .order = layout_.order};
  std::ranges::copy(shape, array_.shape);
  if (layout_.ghosts > 0) std::ranges::copy(strides, array_.strides);
}

whorl_array SolverArray::c() const {
  whorl_array array = array_;
  array.axes = layout_.axes.c_str();
  return array;
}

void SolverArray::set(const std::vector<double>& values) const {
  ASSERT_GE(values.size(), places_.size());
  const Tensor staged = memory_.to(Device::cpu());
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (layout_.type == WHORL_FLOAT) staged.data()[places_[i]] = static_cast<float>(values[i]);
    if (layout_.type == WHORL_DOUBLE) staged.data<double>()[places_[i]] = values[i];
  }
  copy(memory_, staged, layout_.device.stream());
  layout_.device.stream().synchronize();
}

std::vector<float> SolverArray::get() const {
  std::vector<float> all = memory_.values();
  std::vector<float> values;
  values.reserve(places_.size());
  for (const Index place : places_) values.push_back(std::exchange(all[place], filler));
  EXPECT_EQ(std::ranges::count(all, filler), std::ssize(all)) << "a ghost cell was written";
  return values;
}

std::vector<Index> shape_for(const std::string& axes, const std::map<char, Index>& sizes) {
  std::vector<Index> shape;
  for (const char letter : axes) shape.push_back(sizes.at(letter));
  return shape;
}

testing::AssertionResult is_ok(int status) {
  return testing::AssertionResult(status == WHORL_OK && *whorl_message() == '\0')
         << "status " << status << ": " << whorl_message();
}

testing::AssertionResult is_refused(int status, const std::string& words, int expected) {
  return testing::AssertionResult(status == expected && std::string(whorl_message()).find(words) != std::string::npos)
         << "status " << status << ", looking for \"" << words << "\": " << whorl_message();
}

void expect_close(const std::vector<float>& given, const std::vector<float>& expected, Index channels, double share) {
  ASSERT_EQ(given.size(), expected.size());
  ASSERT_FALSE(given.empty());
  std::vector<float> low(channels, INFINITY);
  std::vector<float> high(channels, -INFINITY);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    low[i % channels] = std::fmin(low[i % channels], expected[i]);
    high[i % channels] = std::fmax(high[i % channels], expected[i]);
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::isnan(given[i]) && std::isnan(expected[i])) continue;
    const double tolerance = share * (high[i % channels] - low[i % channels]) + 2e-7 * std::abs(expected[i]) + 1e-6;
    ASSERT_NEAR(given[i], expected[i], tolerance) << "at value " << i;
  }
}

void Solver::train_and_load(const std::string& flags, const std::string& data) {
  ASSERT_TRUE(succeeds(whorl(fmt::format(
      "train {} {} --device cpu --steps 3 --batch 2 --warmup 0 --validation 0 --no-report --overwrite --out run", data,
      flags))));
  load();
}

void Solver::load(const std::string& precision, int threads) {
  whorl_free(model);
  ASSERT_TRUE(is_ok(whorl_load((folder / "run").c_str(), device_name().c_str(), precision.c_str(), threads, &model)));
}

Outcome Solver::apply_command(const std::string& arguments, const std::string& precision) const {
  return whorl(fmt::format("{} --device {} --precision {} --overwrite", arguments, device_name(), precision), 0,
               "WHORL_TUNE=off");
}

int Solver::call(Operation operation, const SolverArray& from, const SolverArray& to) const {
  const whorl_array input = from.c();
  const whorl_array output = to.c();
  return operation(model, &input, &output);
}

std::string Solver::described(const char* key) const {
  const char* text = "";
  EXPECT_TRUE(is_ok(whorl_describe(model, key, &text)));
  return text;
}

SolverArray Solver::output_for(const SolverArray& input, const Layout& layout, Index frames) const {
  const whorl_array array = input.c();
  std::vector<Index> shape(layout.axes.size(), 1);
  EXPECT_TRUE(is_ok(whorl_output_shape(model, array.axes, array.shape, layout.axes.c_str(), shape.data())));
  if (const std::size_t time = layout.axes.find('t'); time != std::string::npos) shape[time] = frames;
  return {layout, shape};
}

std::vector<Device> Solver::places() {
  return GetParam().is_cuda() ? std::vector{Device::cpu(), GetParam()} : std::vector{Device::cpu()};
}

void Solver::expect_example_agrees(const std::string& program, Index slabs, int ranks) {
  std::vector<double> velocity;
  for (Index cell = 0; cell < 16 * 12 * 16; ++cell) {
    const auto angle = [](Index i) { return static_cast<double>(i) * std::numbers::pi / 8; };
    const auto [z, y, x] = std::array{angle(cell / (12 * 16)), angle(cell / 16 % 12), angle(cell % 16)};
    velocity.insert(velocity.end(),
                    {std::sin(x) * std::cos(y) * std::cos(z), -std::cos(x) * std::sin(y) * std::cos(z), 0});
  }
  write_hdf5(folder / "vortex.h5", "u", {slabs, 16 / slabs, 12, 16, 3}, velocity);
  ASSERT_NO_FATAL_FAILURE(train_and_load("--model ai4hpc-3d", "--data vortex.h5 --axes nzyxc"));
  const auto expected = whorl("eval run --data vortex.h5 --device cpu --json").json();

  const Outcome outcome = run(program, "run " + device_name(), ranks);
  ASSERT_TRUE(succeeds(outcome));
  std::istringstream words(outcome.out);
  std::map<std::string, double> printed;
  for (std::string key; words >> key;) words >> printed[key];
  for (const char* key : {"ratio", "mse"}) EXPECT_NEAR(printed[key] / expected[key].get<double>(), 1, 1e-4) << key;
}

}  // namespace whorl::test
