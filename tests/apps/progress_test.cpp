// What is shown of a program's progress, on a clock that the tests set.
#include <gtest/gtest.h>
#include <whorl/tests/support/fields.h>
#include <whorl/tests/support/files.h>
#include <whorl/workflows/inspect/inspect.h>
#include <whorl/workflows/support/progress_display.h>

#include <utility>
#include <vector>

namespace whorl::workflows {
namespace {

class Screen {
 public:
  explicit Screen(std::function<std::size_t()> width = {})
      : display({.write = [this](const std::string& text) { text_ += text; }, .width = std::move(width)}) {}

  /// Returns what has been written since the last call, up to a tick at this time.
  std::string at(double seconds) {
    display.tick(seconds);
    return std::exchange(text_, "");
  }

  ProgressDisplay display;

 private:
  std::string text_;
};

TEST(ProgressDisplay, ShowsNothingForAQuickCommand) {
  Screen terminal([] { return 80; });
  terminal.display.note({"Encoding", 1, 2}, 0.1);
  EXPECT_EQ(terminal.at(1.9), "");
  terminal.display.say("Done.");
  terminal.display.erase();
  EXPECT_EQ(terminal.at(1.95), "Done.\n");
}

TEST(ProgressDisplay, GivesALogTheShareAndTheTimeLeftEveryFiveSeconds) {
  Screen log;
  log.display.note({"Encoding", 0, 100}, 1);
  log.display.note({"Encoding", 10, 100}, 2);
  EXPECT_EQ(log.at(2), "Encoding  10%  9 s left\n");
  log.display.note({"Encoding", 25, 100}, 6);
  EXPECT_EQ(log.at(6.9), "");
  EXPECT_EQ(log.at(7), "Encoding  25%  14 s left\n");
  EXPECT_EQ(log.at(31), "Encoding  25%  30 s so far\n") << "the estimate has run out";
}

TEST(ProgressDisplay, ShowsASignOfLifeWithNoMeterAndInOneLongStep) {
  Screen log;
  EXPECT_EQ(log.at(2), "Working  2 s so far\n");
  log.display.note({"Decoding", 0, 1}, 3);
  EXPECT_EQ(log.at(7), "Decoding  0%  4 s so far\n");
  log.display.note({"Decoding", 0, 1, /*has_ended=*/true}, 8);
  EXPECT_EQ(log.at(12), "Working  12 s so far\n");
}

TEST(ProgressDisplay, RewritesOneLineThatFitsATerminalAndMakesWayForMessages) {
  Screen terminal([] { return 12; });
  EXPECT_EQ(terminal.at(2), "\rWorking  2 s\033[K");
  terminal.display.say("A warning.");
  EXPECT_EQ(terminal.at(3), "\r\033[KA warning.\n\rWorking  3 s\033[K");
  terminal.display.note_status("100%", /*is_last=*/true, 3);
  terminal.display.erase();
  EXPECT_EQ(terminal.at(3), "\r100%\033[K\n");
}

TEST(ProgressDisplay, KeepsTheStatusUnlessALoopTakesLong) {
  Screen log;
  log.display.note_status("step 1", /*is_last=*/false, 1);
  log.display.note_status("step 9", /*is_last=*/false, 5);
  log.display.note({"Validating", 0, 4}, 5);
  EXPECT_EQ(log.at(6), "step 1\nstep 9\n");
  log.display.note({"Validating", 2, 4}, 11);
  EXPECT_EQ(log.at(11), "Validating  50%  6 s left\n");
  log.display.note({"Validating", 4, 4, /*has_ended=*/true}, 15);
  EXPECT_EQ(log.at(16), "step 9  (11 s ago)\n");
}

TEST(ProgressMeter, OnlyTheOutermostReportsAndItSaysWhenItEnds) {
  std::vector<std::string> reports;
  const WorkListener listener([&](const WorkDone& work) {
    reports.push_back(work.activity + (work.has_ended ? " ended" : " " + std::to_string(work.done)));
  });
  {
    ProgressMeter outer("outer", 10);
    ProgressMeter("inner", 2).advance();
    outer.advance(2);
    for (const double share : {0.5, 0.3, 7.0}) outer.reach(share);
  }
  EXPECT_EQ(reports, (std::vector<std::string>{"outer 0", "outer 2", "outer 5", "outer 10", "outer ended"}));
}

TEST(Callbacks, FollowTheLoopsOfAWorkflow) {
  const test::TemporaryFolder folder;
  for (const char* name : {"a.h5", "b.h5", "c.h5"})
    test::write_fields(folder / name, test::fields_of({2, 1, 4, 6, 1}, [](test::Place) { return 2; }), 2);
  std::vector<Index> listed;
  const auto on_work = [&](const WorkDone& work) {
    if (work.activity == "Listing files" && !work.has_ended) listed.push_back(work.done);
  };
  const dist::World world;
  inspect({world, {.on_work = on_work}}, {.data = {.paths = {folder / "*.h5"}, .axes = "tyxc"}});
  EXPECT_EQ(listed, (std::vector<Index>{0, 1, 2, 3}));
}

}  // namespace
}  // namespace whorl::workflows
