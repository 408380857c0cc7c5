// A GPU assembles each task's batches as the host does.
#include <whorl/core/backend/activity.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/random.h>
#include <whorl/io/loading/loader.h>
#include <whorl/tests/io/reading.h>
#include <whorl/tests/support/devices.h>

#include <cmath>

namespace whorl::io {
namespace {

using test::pick;

void expect_alike(const Batch& found, const Batch& expected) {
  EXPECT_EQ(found.global_values, expected.global_values);
  for (const auto tensor : {&Batch::input, &Batch::target, &Batch::mask, &Batch::metric}) {
    ASSERT_EQ((found.*tensor).defined(), (expected.*tensor).defined());
    if (!(found.*tensor).defined()) continue;
    ASSERT_EQ((found.*tensor).shape(), (expected.*tensor).shape());
    const double tolerance = (found.*tensor).dtype() == DType::bfloat16 ? 0x1p-6 : 1e-5;
    EXPECT_THAT((found.*tensor).values(),
                testing::Pointwise(testing::FloatNear(tolerance), (expected.*tensor).values()));
  }
}

class GpuCollator : public testing::TestWithParam<Device> {
 protected:
  /// One trajectory of u and v on a stretched grid, with a number for each frame. A mask takes a fifth of the values.
  Dataset flow(Index frames, const Extent& size, bool masked) {
    const std::string file = folder / (std::to_string(files++) + ".h5");
    const bool is_plane = size[0] == 1;
    std::vector<Index> shape{frames};
    shape.insert(shape.end(), size.begin() + (is_plane ? 1 : 0), size.end());
    for (const char* name : {"u", "v"}) {
      const Random random = Random(files).fork(name);
      std::vector<double> values(frames * volume(size));
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = masked && random.fork("mask").below(i, 5) == 0 ? NAN : 4 * random.uniform(i) - 2;
      test::write_hdf5(file, name, shape, values);
    }
    for (int axis = is_plane ? 1 : 0; axis < 3; ++axis) {
      std::vector<double> positions = test::counting({size[axis]}, 1);
      for (double& position : positions) position *= (axis == 1 ? -0.5 : 0.25) * position + axis * 0.1;
      test::write_hdf5(file, std::string(1, "zyx"[axis]), {size[axis]}, positions);
    }
    test::write_hdf5(file, "drag", {frames, 3}, test::counting({frames, 3}));
    return Dataset({.paths = {file}, .fields = {"u", "v"}, .axes = is_plane ? "tyx" : "tzyx", .mask_invalid = masked});
  }

  static void expect_as_on_the_host(const Dataset& data, LoaderOptions options, DType input_type = DType::float32) {
    Loader host(data, Device::cpu(), options);
    options.input_type = input_type;
    Loader gpu(data, GetParam(), options);
    const std::size_t allocations = Pool::of(GetParam()).usage().system_allocations;
    for (const auto& [epoch, index] : {std::pair<Index, Index>{0, 0}, {0, host.batches_per_epoch() - 1}, {1, 0}}) {
      const Batch batch = gpu.batch(epoch, index);
      expect_alike(batch, host.batch(epoch, index));
      EXPECT_TRUE(batch.stable);
    }
    EXPECT_EQ(Pool::of(GetParam()).usage().system_allocations, allocations);
  }

  test::TemporaryFolder folder;
  std::uint64_t files = 0;
};

INSTANTIATE_TEST_SUITE_P(, GpuCollator, testing::ValuesIn(test::gpus()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuCollator);

TEST_P(GpuCollator, AgreesWithTheHostOnEveryTaskMaskCropAndMirror) {
  const std::array all{flow(9, {1, 12, 14}, false), flow(9, {1, 12, 14}, true), flow(9, {3, 4, 9}, false),
                       flow(9, {3, 4, 9}, true)};
  test::check_property(
      [&] {
        const Dataset& data = all[pick(0, 3)];
        const Extent whole = data.extent(0);
        const auto some_axes = [&] { return each_axis([&](int axis) { return whole[axis] > 1 && pick(0, 1) == 1; }); };
        LoaderOptions options{.batch = pick(1, 4),
                              .seed = static_cast<std::uint64_t>(pick(0, 999)),
                              .normalization = {.offset = {0.5, -0.25}, .scale = {2, 0.75}},
                              .augmentation = {some_axes(), some_axes(), Geometry::of(data).odd},
                              .sum_over_ranks = [](Index mine) { return mine; },
                              .resident_bytes = pick(0, 1) << 20};
        if (pick(0, 2) > 0) options.crop = each_axis([&](int axis) { return pick(axis == 2 ? 2 : 1, whole[axis]); });
        if (pick(0, 2) == 0) options.farthest = 0.5F;
        options.shard = {.index = static_cast<int>(pick(0, 1)), .count = 2};

        TaskSpec& task = options.task;
        const auto kind = pick(0, 3);
        if (kind == 1) task = {.in_time = true, .history = pick(1, 3), .horizon = pick(0, 2), .stride = pick(1, 2)};
        // Margins from one cell to several times the field.
        if (kind == 2)
          task = {.sigma = std::array{0.3, 0.6, 2.0}[pick(0, 2)], .periodic = options.augmentation.periodic};
        if (kind == 3) {
          task = TaskSpec::regression(data, {"drag"});
        } else {
          if (pick(0, 1) == 1) options.metric = some_axes();
          if (pick(0, 2) == 0) std::swap(options.shard, options.part);
        }
        expect_as_on_the_host(data, options, pick(0, 1) == 1 ? DType::bfloat16 : DType::float32);
        RC_ASSERT(!HasFailure());
      },
      120);
}

TEST_P(GpuCollator, TakesMoreSamplesAndFramesThanOneLaunchPlaces) {
  const Dataset data = flow(300, {1, 2, 2}, true);
  expect_as_on_the_host(data, {.batch = 60, .task = {.in_time = true, .history = 7}, .metric = AxisSet{}});
  expect_as_on_the_host(data, {.batch = 60, .task = {.sigma = 0.3}});
  expect_as_on_the_host(data, {.batch = 60, .task = TaskSpec::regression(data, {"drag"})});
  expect_as_on_the_host(data, {.batch = 2, .task = {.in_time = true, .history = 256}});

  const LoaderOptions longest{.batch = 2, .task = {.in_time = true, .history = 257}};
  expect_alike(Loader(data, GetParam(), longest).batch(0, 0), Loader(data, Device::cpu(), longest).batch(0, 0));
}

TEST_P(GpuCollator, WaitsOnlyForTheUploadBeforeWhereDataDoesNotStay) {
  const TaskSpec task{.in_time = true, .history = 2};
  Loader loader(flow(9, {1, 4, 4}, true), GetParam(),
                {.batch = 2, .task = task, .metric = AxisSet{}, .resident_bytes = 0});
  const Index waits = whorl::detail::activity().host_waits;
  for (Index index = 0; index < 4; ++index) loader.batch(0, index);
  EXPECT_EQ(whorl::detail::activity().host_waits - waits, 4);
}

}  // namespace
}  // namespace whorl::io
