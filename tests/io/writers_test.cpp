// Two writers of one path, writers that are killed, logs on a full disk, and a standard error that cannot be written.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <whorl/core/standard_streams.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/log_file.h>
#include <whorl/io/support/output_lock.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/tests/io/reading.h>

#include <csignal>
#include <set>
#include <thread>

namespace whorl::io {
namespace {

using namespace std::chrono_literals;

class Writers : public testing::Test {
 protected:
  using Names = std::set<std::string>;

  Names names() const {
    Names found;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) found.insert(entry.path().filename());
    return found;
  }

  /// Returns the wait status of a process that does `work`.
  static int in_a_child(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child == 0) {
      work();
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  void end_a_writer(int signal) const {
    const int status = in_a_child([&] {
      static_cast<void>(std::signal(signal, SIG_DFL));
      const AtomicFile unfinished(file);
      const AtomicFile scratch = unfinished.scratch();
      static_cast<void>(std::raise(signal));
    });
    EXPECT_EQ(WTERMSIG(status), signal);
  }

  std::string refusal() const {
    return test::error_of([&] { write_atomically(file, "second"); });
  }

  test::TemporaryFolder folder;
  std::string file = folder / "out.h5";
  std::string lock = folder / ".out.h5.whorl-lock";
};

TEST_F(Writers, TheSecondIsRefusedAtOnceUnderAnyName) {
  std::filesystem::create_directory_symlink(".", folder / "alias");
  AtomicFile first(file);
  test::expect_words(refusal(), {"Another job is writing " + file});
  EXPECT_THROW(AtomicFile(folder / "alias/out.h5"), InputError);
  write_atomically(file + ".xdmf", "");
  first.commit();
  write_atomically(file, "later");
  EXPECT_EQ(names(), (Names{"alias", "out.h5", "out.h5.xdmf"}));
}

TEST_F(Writers, LongNamesDoNotShareALock) {
  const std::string start = folder / std::string(240, 'a');
  const AtomicFile first(start + "1");
  write_atomically(start + "2", "text");
  EXPECT_EQ(read_text(start + "2"), "text");
}

TEST_F(Writers, AFileFromAProgramThatTakesNoLockIsKept) {
  AtomicFile mine(file);
  test::write_file(file, "theirs");
  test::expect_words(test::error_of([&] { mine.commit(); }), {"Another job wrote " + file});
  EXPECT_EQ(read_text(file), "theirs");
}

TEST_F(Writers, ACommandDoesNotReplaceWhatWasWrittenSinceItBegan) {
  write_atomically(folder / "own", "old");
  const OutputScope command;
  std::this_thread::sleep_for(50ms);  // for the file system's clock to advance
  std::thread([&] { write_atomically(file, "first"); }).join();
  test::expect_words(refusal(), {"Another job wrote " + file});
  EXPECT_EQ(read_text(file), "first");
  for (const char* text : {"new", "newer"}) write_atomically(folder / "own", text);
}

TEST_F(Writers, AReservedPathIsForItsCommandAlone) {
  {
    const OutputScope command;
    OutputScope::reserve(file);
    std::thread([&] { test::expect_words(refusal(), {"Another job is writing"}); }).join();
    write_atomically(file, "first");
  }
  EXPECT_EQ(names(), Names{"out.h5"});
}

TEST_F(Writers, ASignalLeavesNothing) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) {
    end_a_writer(signal);
    EXPECT_EQ(names(), Names{});
  }
}

TEST_F(Writers, WhatAKillLeftGoesWithTheNextWriterInTheFolder) {
  for (int i = 0; i < 3; ++i) end_a_writer(SIGKILL);
  EXPECT_EQ(names().size(), 3);
  write_atomically(folder / "other", "");
  EXPECT_EQ(names(), Names{"other"});
  end_a_writer(SIGKILL);
  write_atomically(file, "");
  EXPECT_EQ(names(), (Names{"other", "out.h5"}));
}

// A lock that no record lock holds, and that names another machine, is what Lustre's `localflock` shows.
TEST_F(Writers, AWriterOnAnotherMachineIsKnownByItsHeartbeat) {
  test::write_file(lock, "another machine");
  test::write_file(folder / ".out.h5.0123abcd.part", "half");
  const auto now = std::filesystem::file_time_type::clock::now();
  {
    const std::jthread heartbeat([&](const std::stop_token& stop) {
      for (auto time = now; !stop.stop_requested(); std::this_thread::sleep_for(5ms))
        std::filesystem::last_write_time(lock, time += 1s);
    });
    test::expect_words(refusal(), {"Another job is writing"});
  }
  EXPECT_EQ(names().size(), 2);
  std::filesystem::last_write_time(lock, now - 1h);
  write_atomically(file, "");
  EXPECT_EQ(names(), Names{"out.h5"});
}

TEST_F(Writers, AWriterThatWasTakenForDeadCannotCommit) {
  AtomicFile stalled(file);
  std::filesystem::remove(lock);
  AtomicFile successor(file);
  test::expect_words(test::error_of([&] { stalled.commit(); }), {"lost its lock"});
  successor.commit();
}

TEST_F(Writers, AJobThatHasLostItsFolderCommitsNothingThere) {
  const std::shared_ptr<OutputLock> held = OutputLock::on_folder(folder.path());
  EXPECT_THROW(OutputLock::on_folder(folder.path()), InputError);
  write_atomically(file, "first");
  std::filesystem::remove(folder / "..folder.whorl-lock");
  test::expect_words(refusal(), {"lost its lock"});
  EXPECT_EQ(read_text(file), "first");
}

TEST_F(Writers, ALogKeepsNoPartOfARecordThatDidNotFit) {
  EXPECT_EQ(0, in_a_child([&] {
              LogFile log(file, "one\n");
              static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
              const rlimit limit{.rlim_cur = 10, .rlim_max = 10};
              setrlimit(RLIMIT_FSIZE, &limit);
              try {
                log.append("a long line\n");
              } catch (const Error&) {
                log.append("two\n");
              }
            }));
  EXPECT_EQ(read_text(file), "one\ntwo\n");
}

TEST_F(Writers, MessagesToABrokenOrClosedStandardErrorAreDropped) {
  EXPECT_EQ(0, in_a_child([&] {
              std::array<int, 2> ends{};
              if (pipe(ends.data()) != 0 || close(ends[0]) != 0 || dup2(ends[1], STDERR_FILENO) < 0) _exit(1);
              static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
              print_message("into a broken pipe");
              close(STDERR_FILENO);
              LogFile log(file, "");
              print_message("into whatever has taken descriptor 2");
              log.append("data");
            }));
  EXPECT_EQ(read_text(file), "data");
}

}  // namespace
}  // namespace whorl::io
