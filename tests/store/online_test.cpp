// From tensors to batches.
#include <whorl/io/online/reservoir.h>
#include <whorl/io/online/sample_receiver.h>
#include <whorl/io/online/stream_loader.h>
#include <whorl/io/store/keys.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>

#include <cmath>
#include <numeric>
#include <set>

namespace whorl::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointee;

std::vector<float> counting(Index count, float first = 0) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Sample sample_of(std::vector<float> values) { return std::make_shared<const std::vector<float>>(std::move(values)); }

TEST(Unpacking, FindsSamplesAndChannelsOnAnyAxis) {
  const WireTensor tensor = WireTensor::of(counting(12), {2, 3, 2});
  EXPECT_THAT(unpack(tensor, "cyx").samples, ElementsAre(Pointee(counting(12))));
  EXPECT_THAT(unpack(tensor, "yxc").samples, ElementsAre(Pointee(ElementsAre(0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11))));
  EXPECT_EQ(unpack(tensor, "yxc").shape, (SampleShape{{1, 2, 3}, 2}));
  EXPECT_THAT(unpack(tensor, "cxn").samples,
              ElementsAre(Pointee(ElementsAre(0, 2, 4, 6, 8, 10)), Pointee(ElementsAre(1, 3, 5, 7, 9, 11))));
  EXPECT_THAT(test::error_of([&] { unpack(tensor, "czyx"); }), HasSubstr("FLOAT (2, 3, 2), but `axes` czyx names 4"));
}

TEST(Unpacking, BringsSpaceAxesToOneOrder) {
  const Unpacked fortran = unpack(WireTensor::of(counting(12), {3, 2, 2}), "xyc");
  EXPECT_EQ(fortran.shape, (SampleShape{{1, 2, 3}, 2}));
  EXPECT_THAT(fortran.samples, ElementsAre(Pointee(ElementsAre(0, 4, 8, 2, 6, 10, 1, 5, 9, 3, 7, 11))));
  EXPECT_EQ(sample_axes("cxzyn"), "zyx");
}

TEST(Reservoir, IsBoundedAndLosesOnlyWhatItCounts) {
  test::check_property([] {
    const Index capacity = *rc::gen::inRange(1, 9);
    Reservoir reservoir(capacity, Random(*rc::gen::inRange(0, 100)));
    Index added = 0;
    std::set<float> seen;
    for (int round = 0; round < 12; ++round) {
      const Index lost = reservoir.lost();
      const Index room = reservoir.room();
      const Index coming = *rc::gen::inRange(round == 0 ? 1 : 0, 6);
      for (Index i = 0; i < coming; ++i) reservoir.add(sample_of({static_cast<float>(added++)}));
      RC_ASSERT(reservoir.size() == std::min(added, capacity));
      RC_ASSERT(reservoir.lost() - lost == std::max<Index>(0, coming - room));

      const Index count = *rc::gen::inRange(1, 6);
      std::set<float> batch;
      for (const Sample& sample : reservoir.draw(count)) batch.insert(sample->at(0));
      RC_ASSERT(std::ssize(batch) == std::min(count, reservoir.size()));
      seen.merge(batch);
    }
    for (const Sample& sample : reservoir.draw(capacity)) seen.insert(sample->at(0));
    RC_ASSERT(std::ssize(seen) == added - reservoir.lost());
  });
}

TEST(Reservoir, DrawsEvenly) {
  Reservoir reservoir(4, Random(1));
  for (const float value : counting(4)) reservoir.add(sample_of({value}));
  std::vector<int> counts(4);
  for (int i = 0; i < 2000; ++i) ++counts[static_cast<int>(reservoir.draw(1)[0]->at(0))];
  EXPECT_THAT(counts, testing::Each(testing::AllOf(testing::Gt(420), testing::Lt(580))));
}

struct Arrivals : testing::Test {
  /// With room for three samples.
  void start(bool holds_back) {
    receiver = std::make_unique<SampleReceiver>(
        tensor_map,
        ReceiverOptions{.keys = "s*", .reading = {.axes = "cx"}, .bytes = 13'000, .holds_back = holds_back});
  }
  void send(float value, Index length = 1000) {
    tensor_map.put("s" + std::to_string(sent++), WireTensor::of(std::vector<float>(length, value), {1, length}));
  }
  SampleReceiver::Tally after(Index tensors) const {
    const auto has_all = [&] { return receiver->tally().accepted + receiver->tally().refused >= tensors; };
    for (int i = 0; i < 60'000 && !has_all(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return receiver->tally();
  }
  std::vector<float> taken() const {
    std::vector<float> values;
    for (const Sample& sample : receiver->take(100)) values.push_back(sample->at(0));
    return values;
  }

  TensorMap tensor_map;
  std::unique_ptr<SampleReceiver> receiver;
  Index sent = 0;
};

TEST_F(Arrivals, LeaveTheStoreThoughNobodyTrains) {
  start(false);
  tensor_map.put("mesh", WireTensor::of(counting(3), {3}));
  for (const float value : counting(10)) send(value);
  EXPECT_EQ(after(10).dropped, 7);
  EXPECT_THAT(taken(), ElementsAre(7, 8, 9));
  EXPECT_EQ(tensor_map.size(), 1);
}

TEST_F(Arrivals, AreHeldBackOnRequest) {
  start(true);
  for (const float value : counting(5)) send(value);
  EXPECT_THAT(tensor_map.wait_for_any(std::vector<std::string>{wait_key}, 60), ElementsAre(wait_key));
  EXPECT_THAT(taken(), ElementsAre(0, 1, 2));
  EXPECT_EQ(after(5).dropped, 0);
  EXPECT_THAT(taken(), ElementsAre(3, 4));
  EXPECT_EQ(tensor_map.size(), 0);
}

TEST_F(Arrivals, ThatAreUnsoundAreLeftOut) {
  start(false);
  send(NAN, 7);  // and so it decides no shape
  EXPECT_THAT(after(1).latest_refusal, HasSubstr("'s0' is left out. It holds NaN"));
  send(2);
  send(2, 999);
  EXPECT_THAT(after(3).latest_refusal, HasSubstr("999, but the first was"));
  receiver->fix_range();
  send(-1e5);
  send(1e4);
  EXPECT_THAT(after(5).latest_refusal, HasSubstr("blown up"));
  EXPECT_THAT(taken(), ElementsAre(2, 1e4));
}

TEST(SampleTable, ShowsReplacedSamplesInADatasetThatOutlivesIt) {
  const Dataset data = [] {
    SampleTable table({sample_of(counting(4)), sample_of(counting(4, 10))}, {{1, 1, 2}, 2}, {.axes = "cx"});
    Dataset copy = table.dataset();
    table.replace(0, sample_of(counting(4, 20)));
    return copy;
  }();
  EXPECT_THAT(data.read_as_stored(0, {.size = {1, 1, 2}}), ElementsAre(20, 22, 21, 23));
  EXPECT_THAT(data.read_as_stored(1, {.size = {1, 1, 2}}), ElementsAre(10, 12, 11, 13));
}

TEST(StreamLoader, GivesEachDrawInTurnNormalisedAndShared) {
  for (const Device device : test::devices()) {
    float next = 0;
    const auto draw = [&](Index count) {
      std::vector<Sample> samples;
      for (; std::ssize(samples) < count; next += 10) samples.push_back(sample_of(counting(4, next)));
      return samples;
    };
    StreamLoader loader(draw, {{1, 1, 2}, 2}, {.axes = "cx"}, device,
                        {.batch = 2, .shard = {1, 2}, .normalization = {.offset = {0, 2}, .scale = {1, 1}}});
    float first = 10;
    for (const Index epoch : {0, 41, 42, 43, 44}) {
      const Batch batch = loader.batch(epoch, 0);
      EXPECT_EQ(batch.global_samples, 2);
      EXPECT_THAT(batch.input.values(), ElementsAre(first, first, first + 1, first + 1));
      first += 20;
    }
  }
}

}  // namespace
}  // namespace whorl::io
