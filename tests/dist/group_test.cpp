#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/ranks.h>

namespace whorl::dist {
namespace {

using test::error_of;
using test::world;
using testing::HasSubstr;
using testing::StartsWith;

bool is_last() { return world().rank() == world().size() - 1; }

TEST(Group, ThrowsOneRanksErrorOnAllWithItsKind) {
  const auto last_throws = [](const auto& error) {
    return [error] {
      world().agree([&] {
        if (is_last()) throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
      });
    };
  };
  EXPECT_THAT(error_of<InputError>(last_throws(InputError("Bad file."))), StartsWith("Bad file."));
  EXPECT_THAT(error_of<OutOfMemory>(last_throws(std::bad_alloc())), HasSubstr("Out of memory"));
  EXPECT_EQ(error_of<Error>(last_throws(std::logic_error("Bug."))),
            world().size() == 1 ? "Bug." : "Bug. (Rank " + std::to_string(world().size() - 1) + ".)");
  EXPECT_EQ(world().agree_on([] { return world().rank(); }), world().rank());
}

TEST(Group, EndsEveryRankWithTheStatusOfAFailureOnOne) {
  const auto program = [] {
    if (is_last()) throw InputError("This error is part of the test.");
    for (int step = 0; step < 3; ++step) world().agree([] {});
  };
  EXPECT_EQ(world().run(program), 2);
  EXPECT_EQ(world().run([] {}), 0);
}

TEST(Group, ExchangesSmallValues) {
  const int ranks = world().size();
  EXPECT_EQ(world().broadcast(world().rank() + 7), 7);
  EXPECT_EQ(world().sum(world().rank() + 1), ranks * (ranks + 1) / 2);

  int heard = 0;
  world().gather(std::vector<float>(world().rank(), 0.5F), [&](int rank, std::span<const float> values) {
    EXPECT_EQ(rank, heard++);
    EXPECT_EQ(std::vector(values.begin(), values.end()), std::vector<float>(rank, 0.5F));
  });
  EXPECT_EQ(heard, world().is_root() ? ranks : 0);
}

TEST(Group, SplitsIntoGroupsThatWorkApart) {
  const int colour = world().rank() % 2;
  const Group part = world().split(colour);
  EXPECT_EQ(part.rank(), world().rank() / 2);
  EXPECT_EQ(part.size(), (world().size() + 1 - colour) / 2);
  EXPECT_EQ(part.broadcast(world().rank()), colour);
}

TEST(World, ChoosesAGpuByLocalRank) {
  const auto gpus = static_cast<int>(find_gpus().gpus.size());
  EXPECT_EQ(world().choose_device(DeviceKind::cpu), Device::cpu());
  EXPECT_EQ(world().choose_device(), gpus > 0 ? Device::cuda(world().local_rank() % gpus) : Device::cpu());
}

}  // namespace
}  // namespace whorl::dist
