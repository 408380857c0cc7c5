#include <whorl/dist/ranks/watchdog.h>
#include <whorl/tests/support/expectations.h>

namespace whorl::dist::detail {
namespace {

using testing::Optional;
using testing::StartsWith;

TEST(Watchdog, NamesTheRanksThatTheOthersWaitFor) {
  const RankStatus waiting{.host = "a", .waits = true, .overdue = true};
  const RankStatus busy{.host = "b"};
  const RankStatus silent{.host = "c", .silent_seconds = 10, .waits = true};
  EXPECT_EQ(diagnose({busy, {.silent_seconds = 9}}, 10), std::nullopt);
  EXPECT_THAT(diagnose({busy, silent}, 10), Optional(StartsWith("Rank 1 (on c) has not answered")));
  EXPECT_THAT(diagnose({waiting, waiting, busy}, 10), Optional(StartsWith("Rank 2 (on b) has stalled")));
  EXPECT_THAT(diagnose({waiting, silent, busy, silent}, 10), Optional(StartsWith("Ranks 1 (on c), 3 (on c) have not")));
  EXPECT_THAT(diagnose({waiting, waiting}, 10), Optional(StartsWith("All ranks have waited")));
  EXPECT_THAT(diagnose(std::vector(20, silent), 10), Optional(testing::HasSubstr("7 (on c) and 12 more have")));
}

}  // namespace
}  // namespace whorl::dist::detail
