#include <whorl/dist/ranks/watchdog.h>
#include <whorl/tests/support/expectations.h>

namespace whorl::dist::detail {
namespace {

using testing::Optional;
using testing::StartsWith;

TEST(Watchdog, NamesTheRanksThatTheOthersWaitFor) {
  const Witness waiting{.host = "a", .waits = true, .overdue = true};
  const Witness busy{.host = "b"};
  const Witness silent{.host = "c", .silent_seconds = 10, .waits = true};
  EXPECT_EQ(verdict({busy, {.silent_seconds = 9}}, 10), std::nullopt);
  EXPECT_THAT(verdict({busy, silent}, 10), Optional(StartsWith("Rank 1 (on c) has not answered")));
  EXPECT_THAT(verdict({waiting, waiting, busy}, 10), Optional(StartsWith("Rank 2 (on b) has stalled")));
  EXPECT_THAT(verdict({waiting, silent, busy, silent}, 10), Optional(StartsWith("Ranks 1 (on c), 3 (on c) have not")));
  EXPECT_THAT(verdict({waiting, waiting}, 10), Optional(StartsWith("All ranks have waited")));
  EXPECT_THAT(verdict(std::vector(20, silent), 10), Optional(testing::HasSubstr("7 (on c) and 12 more have")));
}

}  // namespace
}  // namespace whorl::dist::detail
