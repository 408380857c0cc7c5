// The shuffle that respects chunks, and the cache that it relies on.
#include <whorl/io/layouts/catalog.h>
#include <whorl/io/loading/sample_order.h>
#include <whorl/io/storage/chunk_cache.h>
#include <whorl/io/support/workers.h>
#include <whorl/tests/io/reading.h>

#include <atomic>
#include <map>
#include <numeric>
#include <set>

namespace whorl::io::detail {
namespace {

using test::pick;

/// Only its listing exists: (n, t, x) in compressed chunks, with 16 KiB a sample and a cache of 1 MiB.
Dataset listed(Index runs, Index times, const Indices& chunk, const std::string& slice = "") {
  const Array array{.file = "a.h5",
                    .path = "/u",
                    .shape = {runs, times, 4096},
                    .type = {NumberType::Kind::floating, 4},
                    .chunk = {chunk[0], chunk[1], 512}};
  return {{.fields = {"u"}, .axes = "ntx", .slice = slice, .cache_mib = 1}, {{.file = "a.h5", .arrays = {array}}}};
}

Indices epoch_of(SampleOrder& order, Index epoch, Index samples) {
  Indices all(samples);
  for (Index place = 0; place < samples; ++place) all[place] = order.at(epoch, place);
  return all;
}

TEST(SampleOrder, TakesEachSampleOnceAnEpoch) {
  test::check_property([] {
    const Dataset all = listed(pick(3, 9), pick(40, 60), {pick(1, 3), pick(2, 30)}, pick(0, 1) == 0 ? "" : ":,3::2");
    const Index first = pick(0, 9);
    const Dataset data = all.subset({.first = first, .count = all.size() - first - pick(0, 9)});
    SampleOrder order(data, pick(1, 70), 5);
    Indices expected(data.size());
    std::iota(expected.begin(), expected.end(), 0);
    const Indices second = epoch_of(order, 1, data.size());
    RC_ASSERT(std::ranges::is_permutation(second, expected));
    RC_ASSERT(epoch_of(order, 0, data.size()) != second);
    RC_ASSERT(epoch_of(order, 1, data.size()) == second);
  });
}

TEST(SampleOrder, IsAFullShuffleWhereThatIsCheap) {
  EXPECT_EQ(SampleOrder(listed(50, 100, {1, 1}), 8, 0).lanes(), 0);
  EXPECT_EQ(SampleOrder(listed(2, 20, {1, 10}), 8, 0).lanes(), 0);
  EXPECT_TRUE(SampleOrder(listed(2, 200, {1, 100}), 8, 0).outgrows_cache());
}

TEST(SampleOrder, DecodesEachChunkAboutOnceOnOneRankOrTwoAndMixesEachBatch) {
  constexpr Index batch = 8;
  const Dataset data = listed(20, 100, {2, 5});
  SampleOrder order(data, batch, 0);
  const Indices epoch = epoch_of(order, 0, data.size());
  const auto group_of = [](Index sample) { return Indices{sample / 200, sample % 100 / 5}; };
  for (const int ranks : {1, 2}) {
    Index loads = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      ChunkCache cache(1 << 20);
      for (Index place = 0; place < data.size(); ++place) {
        if (place % batch / (batch / ranks) == rank)
          cache.get("u", group_of(epoch[place]), 10 << 14, [&] { return ++loads, nullptr; });
      }
    }
    EXPECT_LE(loads, 220) << "of 200 groups, on " << ranks;
  }
  std::set<Indices> groups;
  for (Index place = 0; place < batch; ++place) groups.insert(group_of(epoch[place]));
  EXPECT_GE(groups.size(), 4);
}

TEST(ChunkCache, KeepsTheLatestWithinItsRoomAndNoFailure) {
  ChunkCache cache(35'000);
  std::atomic<int> loads = 0;
  const auto get = [&](Index corner) {
    return cache.get("u", {corner}, 10'000, [&] {
      ++loads;
      if (corner < 0) throw InputError("damaged");
      return std::make_shared<Bytes>(1);
    });
  };
  parallel_for(30, [&](Index i) { get(i % 3); });
  EXPECT_EQ(loads, 3);
  for (const Index corner : {1, 2, 0, 3, 0, 2}) get(corner);
  EXPECT_EQ(loads, 4);
  get(1);
  EXPECT_THROW(get(-1), InputError);
  EXPECT_THROW(get(-1), InputError);
  EXPECT_EQ(loads, 7);
}

TEST(Workers, RunNestedTasksAndThrowTheFirstError) {
  std::atomic<Index> sum = 0;
  parallel_for(20, [&](Index i) { parallel_for(20, [&](Index j) { sum += 20 * i + j; }); });
  EXPECT_EQ(sum, 399 * 200);
  const auto failing = [](Index i) {
    if (i >= 5) throw InputError(std::to_string(i));
  };
  EXPECT_EQ(test::error_of([&] { parallel_for(99, failing); }), "5");
}

}  // namespace
}  // namespace whorl::io::detail
