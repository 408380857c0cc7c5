#include <whorl/core/philox.h>
#include <whorl/core/random.h>
#include <whorl/tests/support/expectations.h>

#include <set>

namespace whorl {
namespace {

using testing::ElementsAre;

TEST(Random, PhiloxGivesThePublishedAnswers) {
  EXPECT_THAT(philox({0, 0, 0, 0}, 0), ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(philox({~0U, ~0U, ~0U, ~0U}, ~0ULL), ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
}

TEST(Random, ForksDiffer) {
  const Random random(1);
  const std::set<std::uint64_t> firsts{random.bits(0),
                                       random.fork(0).bits(0),
                                       random.fork(1).bits(0),
                                       random.fork("ab").bits(0),
                                       random.fork("ba").bits(0),
                                       Random(2).bits(0)};
  EXPECT_EQ(firsts.size(), 6);
}

TEST(Random, DistributionsHaveTheirMoments) {
  constexpr int draws = 100000;
  const Random random(7);
  double uniform_mean = 0;
  double normal_mean = 0;
  double normal_variance = 0;
  for (int i = 0; i < draws; ++i) {
    uniform_mean += random.uniform(i) / draws;
    normal_mean += random.normal(i) / draws;
    normal_variance += random.normal(i) * random.normal(i) / draws;
  }
  EXPECT_NEAR(uniform_mean, 0.5, 0.005);
  EXPECT_NEAR(normal_mean, 0, 0.015);
  EXPECT_NEAR(normal_variance, 1, 0.02);
}

TEST(Random, AShuffleVisitsEachItemOnce) {
  test::check_property([](std::uint64_t seed) {
    const Index count = *rc::gen::inRange(1, 300);
    std::set<Index> seen;
    for (Index position = 0; position < count; ++position) seen.insert(Random(seed).shuffled(position, count));
    RC_ASSERT(std::ssize(seen) == count);
    RC_ASSERT(*seen.rbegin() == count - 1);
  });
}

TEST(Random, RefusesAnEmptyRange) {
  EXPECT_THROW(Random(1).below(0, 0), InputError);
  EXPECT_THROW(Random(1).shuffled(0, 0), InputError);
  EXPECT_THROW(Random(1).shuffled(5, 5), InputError);
}

TEST(Random, AShuffleFavoursNoItem) {
  std::array<int, 5> times_first{};
  for (std::uint64_t seed = 0; seed < 5000; ++seed) ++times_first.at(Random(seed).shuffled(0, 5));
  for (const int times : times_first) EXPECT_NEAR(times, 1000, 100);
}

}  // namespace
}  // namespace whorl
