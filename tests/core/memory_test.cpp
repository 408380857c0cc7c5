#include <whorl/core/memory/arena.h>
#include <whorl/core/memory/block_cache.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/tensor.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>

namespace whorl {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Pool, ReusesWhatWasFreed) {
  for (const Device device : test::devices()) {
    Pool pool(device);
    const void* first = pool.allocate(1000).get();
    EXPECT_EQ(pool.allocate(1000).get(), first);
    EXPECT_EQ(pool.usage().system_allocations, 1);
    EXPECT_EQ(pool.usage().in_use, 0);
    EXPECT_EQ(pool.usage().peak_in_use, 1000);
  }
}

TEST(Pool, ReleasesIdleMemoryBeforeItGivesUp) {
  Pool pool(Device::cpu());
  pool.set_limit(4096);
  pool.allocate(3000);
  const auto held = pool.allocate(2048);
  EXPECT_EQ(pool.usage().reserved, 2048);
  EXPECT_THAT(test::error_of<OutOfMemory>([&] { pool.allocate(3072); }),
              HasSubstr("3.0 KiB more were needed, with 2.0 KiB of 4.0 KiB in use"));
}

TEST(Pool, RemembersTheMostThatItReserved) {
  for (const Device device : test::devices()) {
    Pool pool(device);
    for (const std::size_t bytes : {1000, 3000}) pool.allocate(bytes);
    pool.trim();
    EXPECT_EQ(pool.usage().peak_in_use, 3000);
    EXPECT_EQ(pool.usage().peak_reserved, 4000);
    pool.reset_peak();
    EXPECT_EQ(pool.usage().peak_reserved, 0);
  }
}

TEST(Pool, HandsOutClaimedBlocksLast) {
  Pool pool(Device::cpu());
  pool.set_limit(2500);
  const Pool::Blocks blocks = pool.blocks_taken_by([&] { pool.allocate(1000); });
  const auto claim = pool.claim(blocks);
  const auto first = pool.allocate(1000);
  pool.trim_unclaimed();
  EXPECT_TRUE(pool.are_idle(blocks));
  const auto second = pool.allocate(1000);
  EXPECT_EQ(second.get(), blocks.begin()->second);
  EXPECT_FALSE(pool.are_idle(blocks));
}

TEST(BlockCache, CutsBlocksFromASegmentAndJoinsThemAgain) {
  constexpr std::size_t unit = 256;
  std::vector<std::byte> memory(64 * unit);
  std::byte* const first = memory.data();
  detail::BlockCache cache;
  for (std::byte* const segment : {first + 32 * unit, first}) {
    cache.add(segment, 32 * unit);
    cache.give_back(segment);
  }
  const auto cut = [&](std::size_t bytes) { return cache.take({.bytes = bytes, .may_split = true}); };
  EXPECT_EQ(cache.take({.bytes = 8 * unit}), nullptr);
  EXPECT_EQ(cut(unit), nullptr) << "it would hold a segment of 32 times its size";
  EXPECT_EQ(cut(33 * unit), nullptr) << "segments do not join";

  const std::array blocks{cut(8 * unit - 1), cut(4 * unit), cut(16 * unit)};
  EXPECT_THAT(blocks, ElementsAre(first, first + 8 * unit, first + 12 * unit));
  EXPECT_THAT(cache.remove_idle(true), ElementsAre(std::pair<std::size_t, void*>(32 * unit, first + 32 * unit)));
  for (const int i : {0, 2}) cache.give_back(blocks[i]);
  EXPECT_TRUE(cache.is_idle(first + 20 * unit, 12 * unit));
  EXPECT_FALSE(cache.is_idle(first, 9 * unit));
  EXPECT_THAT(cache.remove_idle(true), testing::IsEmpty());
  cache.give_back(blocks[1]);
  EXPECT_EQ(cache.take({.bytes = 32 * unit}), first);
}

TEST(Pool, CheckingPoisonsFreshMemory) {
  for (const Device device : test::devices()) {
    Pool::of(device).set_checking(true);
    EXPECT_THAT(Tensor::empty({.c = 5}, device).values(), Each(testing::IsNan()));
    Pool::of(device).set_checking(false);
  }
}

TEST(Tensor, RefusesAbsurdShapes) {
  for (const Device device : test::devices()) {
    EXPECT_THROW(Tensor::empty({.n = 1 << 20, .c = 1 << 30}, device), OutOfMemory);
    EXPECT_THROW(Tensor::empty({.n = Index{1} << 32, .c = Index{1} << 32}, device), OutOfMemory);
    EXPECT_THROW(Tensor::pinned({.n = 1 << 20, .c = 1 << 30}, device), OutOfMemory);
    EXPECT_THROW(Tensor::empty({.n = -1}, device), InputError);
  }
}

TEST(Tensor, AnUndefinedOneHasNoValues) {
  const Tensor none;
  EXPECT_THAT(test::error_of([&] { none.item(); }), HasSubstr("undefined"));
  EXPECT_THAT(test::error_of([&] { none.to(Device::cpu()); }), HasSubstr("undefined"));
  EXPECT_THAT(test::error_of([&] { none.assign(std::array{1.F}); }), HasSubstr("undefined"));
}

TEST(Tensor, AnAliasSharesItsValues) {
  for (const Device device : test::devices()) {
    const Tensor whole = Tensor::from_values({.c = 4}, std::array{1.F, 2.F, 3.F, 4.F}, device);
    zero(whole.alias({.c = 2}, 1));
    EXPECT_THAT(whole.values(), ElementsAre(1, 0, 0, 4));
    EXPECT_THROW(whole.alias({.c = 2}, 3), InputError);
  }
}

TEST(Stream, AnEventOrdersTwoStreams) {
  for (const Device device : test::devices()) {
    const Tensor host = Tensor::pinned({.c = 1}, device);
    *host.data() = 42;
    const Tensor uploaded = Tensor::zeros({.c = 1}, device);
    device.stream().synchronize();

    const Stream upload(device);
    Event done(device);
    copy(uploaded, host, upload);
    done.record(upload);
    device.stream().wait(done);
    EXPECT_EQ(uploaded.item(), 42);
  }
}

TEST(Arena, ReusesFreedPagesForBlocksOfOtherSizes) {
  constexpr std::size_t unit = 1U << 16U;
  detail::Arena arena(10 * unit);
  const std::array blocks{arena.take(2 * unit), arena.take(unit), arena.take(2 * unit), arena.take(unit)};
  *static_cast<char*>(blocks[3]) = 7;
  for (const int i : {0, 2, 1}) EXPECT_TRUE(arena.give_back(blocks[i], (i == 1 ? 1 : 2) * unit));
  EXPECT_EQ(arena.take(5 * unit), blocks[0]);
  EXPECT_EQ(arena.held(), 6 * unit);
  EXPECT_EQ(arena.take(5 * unit), nullptr);
  EXPECT_FALSE(arena.give_back(&arena, unit));

  arena.give_back(blocks[0], 5 * unit);
  arena.trim();
  EXPECT_EQ(arena.held(), unit);
  EXPECT_EQ(*static_cast<char*>(blocks[3]), 7);
}

}  // namespace
}  // namespace whorl
