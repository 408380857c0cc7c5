// What the verdict and the summary say of failed episodes.
#include <whorl/apps/rl/metrics_log.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>

namespace whorl::rl {
namespace {

TEST(Verdict, NamesTheConstantsThatNeverFinished) {
  const test::TemporaryFolder folder;
  MetricsLog log(folder / "metrics.jsonl", -1);
  log.drop_skipped_lines();
  log.add({.episode = {.kind = Episode::Kind::greedy}, .score = {.total = 2}}, 0);
  for (const double constant : {0.25, 0.5, 0.5})
    log.add({.episode = {.kind = Episode::Kind::constant, .constant = constant}, .failure = "It timed out."}, 0);
  log.add({.episode = {.kind = Episode::Kind::constant, .constant = 0.25}, .score = {.total = 1}}, 0);

  const MetricsLog read(folder / "metrics.jsonl", 0);
  for (const char* words : {"best constant, 0.25", "Cs 0.5 failed", "3 episodes that failed"})
    EXPECT_THAT(read.verdict(), testing::HasSubstr(words));
  EXPECT_THAT(read.summary(), testing::ContainsRegex("failed_constants[^0-9]*0.5[^0-9]*$"));
}

}  // namespace
}  // namespace whorl::rl
