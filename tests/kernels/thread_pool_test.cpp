#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/error.h>
#include <whorl/kernels/cpu/thread_pool.h>

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

namespace whorl::test {
namespace {

using kernels::cpu::max_workers;
using kernels::cpu::run_tasks;

class ThreadPool : public testing::Test {
 protected:
  void SetUp() override { host::set_threads(4); }
  void TearDown() override { host::set_threads(usual_threads_); }

 private:
  int usual_threads_ = host::threads();
};

TEST_F(ThreadPool, RunsEachTaskOnceAndEachWorkerOnOneThread) {
  for (Index round = 0; round < 500; ++round) {
    if (round % 100 == 0) host::set_threads(static_cast<int>(5 - round / 100));
    std::vector<int> runs(round % 23);
    std::vector<std::atomic<int>> busy(max_workers());
    run_tasks(std::ssize(runs), [&](Index task, int worker) {
      runs[task] += ++busy.at(worker);
      --busy[worker];
    });
    ASSERT_THAT(runs, testing::Each(1));
  }
}

// The tasks wait for each other, so this ends only if every sleeping thread is woken.
TEST_F(ThreadPool, WakesAllItsThreads) {
  for (int round = 0; round < 3; ++round) {
    std::latch all_here(4);
    std::vector<int> tasks_of(4);
    run_tasks(4, [&](Index /*task*/, int worker) {
      ++tasks_of[worker];
      all_here.arrive_and_wait();
    });
    EXPECT_THAT(tasks_of, testing::Each(1));
    usleep(5000);
  }
}

TEST_F(ThreadPool, PassesOnAnErrorAndGoesOn) {
  const auto fail_once = [](Index task, int /*worker*/) {
    if (task == 5) throw InputError("five");
  };
  EXPECT_THROW(run_tasks(9, fail_once), InputError);
  EXPECT_NO_THROW(run_tasks(5, fail_once));
}

TEST_F(ThreadPool, LetsAForkedChildReplaceIt) {
  std::thread([] {
    host::set_threads(3);
    std::atomic<int> done = 0;
    const auto work = [&] { run_tasks(4, [&](Index /*task*/, int /*worker*/) { ++done; }); };
    work();
    usleep(5000);  // until the workers sleep
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      host::set_threads(2);  // which replaces the pool
      work();
      _exit(done);
    }
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(WIFEXITED(status) ? WEXITSTATUS(status) : -1, 8);
  }).join();
}

TEST_F(ThreadPool, StartsNoThreadsInsideATaskOrAnOpenMpRegion) {
  std::atomic<int> workers = 0;
  run_tasks(6, [&](Index /*task*/, int /*worker*/) { run_tasks(3, [&](Index, int) { workers += max_workers(); }); });
  EXPECT_EQ(workers.exchange(0), 18);
#pragma omp parallel num_threads(2)
  workers += max_workers();
  EXPECT_EQ(workers, 2);
}

}  // namespace
}  // namespace whorl::test
