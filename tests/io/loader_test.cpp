#include <whorl/core/memory/pool.h>
#include <whorl/io/loading/loader.h>
#include <whorl/tests/io/reading.h>
#include <whorl/tests/support/devices.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace whorl::io {
namespace {

using test::expect_words;
using test::pick;
using testing::ElementsAre;
using Floats = std::vector<float>;

Floats epoch_values(Loader& loader, Index epoch) {
  Floats values;
  for (const Batch& batch : loader.epoch(epoch)) std::ranges::copy(batch.input.values(), std::back_inserter(values));
  return values;
}

class LoaderTest : public testing::Test {
 protected:
  /// Samples of 4 x 5, in which a value is 20 * sample + 5 * y + x.
  Dataset planes(Index samples) const { return Dataset({{file}, {"u"}, "tyx"}).subset({0, samples}); }

  test::TemporaryFolder folder;
  std::string file = test::write_counting(folder / "planes.h5", "u", {13, 4, 5});
};

TEST_F(LoaderTest, ShardsJoinToTheWholeBatchWithEachSampleOnce) {
  const std::vector<Device> devices = test::devices();
  test::check_property([&] {
    const Dataset data = planes(pick(1, 13));
    const Extent crop{1, pick(1, 4), pick(1, 5)};
    LoaderOptions options{.batch = pick(1, 15), .crop = crop, .shuffle = pick(0, 3) > 0};
    options.seed = pick(0, 99);
    Loader whole(data, Device::cpu(), options);
    std::vector<Loader> ranks;
    options.shard.count = static_cast<int>(pick(1, 5));
    for (; options.shard.index < options.shard.count; ++options.shard.index) {
      options.resident_bytes = pick(0, 1) << 20;
      ranks.emplace_back(data, devices[pick(0, std::ssize(devices) - 1)], options);
    }

    const Index epoch = pick(0, 3);
    std::vector<double> seen;
    for (Index index = 0; index < whole.batches_per_epoch(); ++index) {
      const Floats expected = whole.batch(epoch, index).input.values();
      Floats joined;
      for (Loader& rank : ranks) {
        const Batch batch = rank.batch(epoch, index);
        RC_ASSERT(batch.input.shape().with_samples(1) == Shape::of(1, crop, 1));
        RC_ASSERT(batch.global_samples == std::min(options.batch, data.size() - index * options.batch));
        RC_ASSERT(batch.global_values == std::ssize(expected));
        std::ranges::copy(batch.target.values(), std::back_inserter(joined));
      }
      RC_ASSERT(joined == expected);
      for (std::size_t i = 0; i < joined.size(); i += volume(crop)) seen.push_back(std::floor(joined[i] / 20));
    }
    if (options.shuffle) std::ranges::sort(seen);
    RC_ASSERT(seen == test::counting({data.size()}));
  });
}

TEST_F(LoaderTest, OrderChangesWithEpochAndSeedOnly) {
  Loader loader(planes(13), Device::cpu(), {.batch = 4, .seed = 1});
  Loader other_batch(planes(13), Device::cpu(), {.batch = 5, .seed = 1});
  Loader other_seed(planes(13), Device::cpu(), {.batch = 4, .seed = 2});
  const Floats first = epoch_values(loader, 0);
  const Floats second = epoch_values(loader, 1);
  EXPECT_NE(first, second);
  EXPECT_EQ(epoch_values(loader, 0), first);
  EXPECT_EQ(epoch_values(other_batch, 1), second);
  EXPECT_NE(epoch_values(other_seed, 0), first);
}

TEST_F(LoaderTest, CropsReachEveryPlace) {
  Loader loader(planes(1), Device::cpu(), {.crop = Extent{1, 3, 3}, .normalization = {{-100}, {1}}});
  std::set<float> corners;
  for (Index epoch = 0; epoch < 60; ++epoch) corners.insert(epoch_values(loader, epoch).front());
  EXPECT_THAT(corners, ElementsAre(100, 101, 102, 105, 106, 107));
}

// The host never waits here, so a missing event lets an upload overtake the work that still reads its buffer.
TEST_F(LoaderTest, BatchesSurviveAHostThatRunsAhead) {
  for (const Device device : test::devices()) {
    const Tensor gathered = Tensor::zeros({.n = 13, .h = 4, .w = 5}, device);
    {
      Loader loader(planes(13), device, {.batch = 2, .shuffle = false, .resident_bytes = 0});
      const Pool::Usage before = Pool::of(device).usage();
      for (const Index index : {0, 1, 2, 5, 6, 3, 3, 4}) {
        const Tensor input = loader.batch(0, index).input;
        copy(gathered.alias(input.shape(), index * 40), input, device.stream());
      }
      EXPECT_EQ(Pool::of(device).usage().system_allocations, before.system_allocations);
    }
    EXPECT_EQ(gathered.values(), test::read_all(planes(13))) << to_string(device);
  }
}

TEST_F(LoaderTest, WaitsForTheLastOwnerOfItsMemory) {
  for (const Device device : test::devices()) {
    const Shape shape{.n = 3, .h = 4, .w = 5};
    const Floats sevens(shape.size(), 7);
    const Tensor saved = Tensor::zeros(shape.with_samples(6), device);
    Pool::of(device).trim();
    {
      const Tensor first = Tensor::from_values(shape, sevens, device);
      const Tensor second = Tensor::from_values(shape, sevens, device);
      copy(saved.alias(shape), first, device.stream());
      copy(saved.alias(shape, shape.size()), second, device.stream());
    }
    Loader loader(planes(3), device, {.batch = 3});
    loader.batch(0, 0);
    loader.batch(1, 0);
    EXPECT_THAT(saved.values(), testing::Each(7));
  }
}

// Sizes that can and cannot be packed; more samples than one launch places; a mean that float32 would swamp.
TEST_F(LoaderTest, AGpuNormalisesInterleavesAndRoundsAsTheHostWould) {
  if (test::gpus().empty()) GTEST_SKIP() << "there is no GPU, real or emulated";
  const std::vector<Index> shape{100, 3, 2, 4};
  std::vector<double> pressure = test::counting(shape);
  for (double& value : pressure) value = 1e5 + 1e-7 * value;
  test::write_hdf5(folder / "two.h5", "p", shape, pressure, {.type = test::StoredType::float64});
  test::write_counting(folder / "two.h5", "u", shape);
  const Dataset data({{folder / "two.h5"}, {"p", "u"}, "tzyx"});
  for (const Device gpu : test::gpus()) {
    for (const auto& [crop, resident_bytes] :
         {std::pair{Extent{2, 2, 3}, 0}, {{3, 2, 4}, 1 << 20}, {{1, 1, 3}, 1 << 20}}) {
      LoaderOptions options{.batch = 99, .crop = crop, .normalization = {{1e5, 1200}, {1e-4, 700}}};
      const Floats expected = Loader(data, Device::cpu(), options).batch(0, 0).input.values();
      options.input_type = DType::bfloat16;
      options.resident_bytes = resident_bytes;
      Loader loader(data, gpu, options);
      const Batch batch = loader.batch(0, 0);
      EXPECT_THAT(batch.target.values(), testing::Pointwise(testing::FloatNear(1e-6), expected));
      EXPECT_THAT(batch.input.values(), testing::Pointwise(testing::FloatNear(0x1p-7), expected));
    }
  }
}

TEST_F(LoaderTest, DataThatFitsIsReadOnce) {
  if (test::gpus().empty()) GTEST_SKIP() << "there is no GPU, real or emulated";
  for (const Device gpu : test::gpus()) {
    Loader loader(planes(13), gpu, {.batch = 4, .shuffle = false});
    const Floats first = epoch_values(loader, 0);
    std::filesystem::resize_file(file, 0);
    EXPECT_EQ(epoch_values(loader, 1), first);
  }
}

TEST_F(LoaderTest, AnErrorBelongsToItsBatch) {
  test::write_hdf5(folder / "nan.h5", "u", {3, 1}, {1, NAN, 3});
  for (const Device device : test::devices()) {
    Loader loader(Dataset({{folder / "nan.h5"}, {"u"}, "tx"}), device, {.shuffle = false});
    EXPECT_EQ(loader.batch(0, 0).input.item(), 1);
    EXPECT_EQ(loader.batch(0, 2).input.item(), 3);
    EXPECT_EQ(loader.batch(1, 0).input.item(), 1);
    for (int attempt = 0; attempt < 2; ++attempt) {
      expect_words(test::error_of([&] { loader.batch(1, 1); }), {"NaN at index [1, 0]"});
    }
    EXPECT_EQ(loader.batch(2, 0).input.item(), 1);
  }
}

TEST_F(LoaderTest, RefusesWhatCannotBeBatched) {
  test::write_counting(folder / "small.h5", "u", {1, 3, 6});
  const Dataset data({{folder.path()}, {"u"}, "tyx"});
  const auto refusal = [&](const LoaderOptions& options) {
    return test::error_of([&] { const Loader loader(data, Device::cpu(), options); });
  };
  expect_words(refusal({}), {"differ in size", "`crop`"});
  expect_words(refusal({.crop = Extent{1, 4, 4}}), {"`crop` 4 x 4", "small.h5", "3 x 6", "fits all is 3 x 5"});
  expect_words(refusal({.crop = Extent{2, 2, 2}}), {"`crop` 2 x 2 x 2"});
  expect_words(refusal({.crop = Extent{1, 0, 2}}), {"is empty"});
  expect_words(refusal({.batch = 0}), {"`batch`"});
  Loader loader(data, Device::cpu(), {.batch = 14, .crop = Extent{1, 3, 5}});
  EXPECT_EQ(loader.batch(0, 0).input.shape(), Shape::of(14, {1, 3, 5}, 1));
  EXPECT_THROW(loader.batch(0, 1), InputError);
}

TEST_F(LoaderTest, RunsOutOfMemoryInTheConstructor) {
  for (const Device device : test::devices()) {
    Pool& pool = Pool::of(device);
    const std::size_t limit = pool.limit();
    pool.trim();
    pool.set_limit(pool.usage().reserved + 1500);
    EXPECT_THROW(Loader(planes(13), device, {.batch = 13}), OutOfMemory);
    pool.set_limit(limit);
  }
}

}  // namespace
}  // namespace whorl::io
