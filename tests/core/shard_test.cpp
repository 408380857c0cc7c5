#include <whorl/core/shard.h>
#include <whorl/tests/support/expectations.h>

namespace whorl {
namespace {

TEST(Shard, PartsTileTheWholeEvenly) {
  test::check_property([] {
    const Index total = *rc::gen::inRange(0, 200);
    const int count = *rc::gen::inRange(1, 40);
    Index next = 0;
    for (int index = 0; index < count; ++index) {
      const Range part = Shard{.index = index, .count = count}.part_of(total);
      RC_ASSERT(part.first == next);
      RC_ASSERT(part.count == total / count || part.count == divide_up(total, count));
      next = part.end();
    }
    RC_ASSERT(next == total);
  });
}

}  // namespace
}  // namespace whorl
