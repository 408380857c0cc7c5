// Calls leave the solver's process, threads and GPU as they found them.
#include <mpi.h>
#include <whorl/capi/gpu.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/memory/pool.h>
#include <whorl/tests/capi/solver.h>

#include <cfenv>
#include <cmath>
#include <csignal>
#include <future>

namespace whorl::test {
namespace {

/// Large enough for several threads to share.
const std::vector<Index> large{2, 160, 160};

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

std::set<std::filesystem::path> running_threads() {
  return {std::filesystem::directory_iterator("/proc/self/task"), std::filesystem::directory_iterator()};
}

TEST_P(Solver, TheCExampleRunsInsideItsOwnMpiJob) { expect_example_agrees("in_situ_c", 2, 2); }

TEST_P(Solver, LeavesMpiAndSignalsAlone) {
  const SolverArray fields({.axes = "cyx", .device = GetParam()}, {2, 10, 14});  // the emulator has a handler
  const auto handlers = signal_handlers();
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  ASSERT_TRUE(is_ok(call(whorl_encode, fields, output_for(fields, {.axes = "cyx"}))));
  EXPECT_EQ(signal_handlers(), handlers);
  int initialized = 1;
  MPI_Initialized(&initialized);
  EXPECT_EQ(initialized, 0);
}

TEST_P(Solver, KeepsWithinItsThreadsAndRestoresTheCallers) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 16"));
  const SolverArray fields({.axes = "cyx"}, large);
  const SolverArray latents = output_for(fields, {.axes = "cyx"});
  ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));  // CUDA may start threads of its own
  for (const auto& [bound, started] : {std::pair{1, 0}, {3, 2}, {0, 4}}) {
    // A new thread, for which OpenMP has started no others yet.
    std::async(std::launch::async, [&, bound = bound, started = started] {
      host::set_threads(5);
      const auto earlier = running_threads();
      load("fp32", bound);
      EXPECT_TRUE(is_ok(call(whorl_encode, fields, latents)));
      EXPECT_EQ(std::ranges::count_if(running_threads(), [&](const auto& id) { return !earlier.contains(id); }),
                started);
      EXPECT_EQ(host::threads(), 5);
    }).get();
  }
}

TEST_P(Solver, TriggersNoFloatingPointTrap) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 16"));
  ASSERT_NO_FATAL_FAILURE(load("fp32", 3));
  const SolverArray fields({.axes = "cyx"}, large);
  const SolverArray latents = output_for(fields, {.axes = "cyx"});
  const SolverArray broken({.axes = "cyx"}, large);
  broken.set(std::vector<float>(2 * 160 * 160, NAN));
  latents.set(std::vector(2 * 160 * 160, 3.4e38));
  std::async(std::launch::async, [&] {
    std::feclearexcept(FE_ALL_EXCEPT);
#pragma omp parallel num_threads(3)
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    const int traps = fegetexcept();
    EXPECT_TRUE(is_refused(call(whorl_encode, broken, latents), "NaN"));
    EXPECT_TRUE(is_refused(call(whorl_decode, latents, fields), "overflows"));
#pragma omp parallel num_threads(3)
    EXPECT_EQ(fegetexcept(), traps);
    EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_OVERFLOW), 0);
  }).get();
}

TEST_P(Solver, ServesSeveralThreadsEachWithItsOwnMessage) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  const auto work = [&](double value) {
    const SolverArray fields({.axes = "cyx"}, {2, 10, 14});
    const SolverArray latents = output_for(fields, {.axes = "cyx"});
    fields.set(std::vector(280, value));
    for (int i = 0; i < 5; ++i) {
      const int status = call(whorl_encode, fields, latents);
      EXPECT_TRUE(std::isnan(value) ? is_refused(status, "NaN") : is_ok(status));
    }
    return latents.get();
  };
  const std::array values{1.0, 100.0, std::nan("")};
  std::array<std::future<std::vector<float>>, values.size()> results;
  for (std::size_t i = 0; i < values.size(); ++i) results[i] = std::async(std::launch::async, work, values[i]);
  for (std::size_t i = 0; i < values.size(); ++i) EXPECT_EQ(results[i].get(), work(values[i]));
}

TEST_P(Solver, ReusesMemoryKeepsLittleOfItAndGivesItBack) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  const Pool& pool = Pool::of(GetParam());
  const auto encode = [&](Index width) {
    const SolverArray fields({.axes = "cyx"}, {2, 4, width});
    EXPECT_TRUE(is_ok(call(whorl_encode, fields, output_for(fields, {.axes = "cyx"}))));
    return pool.usage();
  };
  const Pool::Usage first = encode(64);
  EXPECT_EQ(encode(64).system_allocations, first.system_allocations);
  for (Index width = 63; width > 32; --width) {
    const Pool::Usage later = encode(width);
    EXPECT_LE(later.reserved - later.in_use, 9 * (first.reserved - first.in_use));
  }
  whorl_free(std::exchange(model, nullptr));
  EXPECT_EQ(pool.usage().reserved, pool.usage().in_use);
  EXPECT_LT(pool.usage().in_use, first.in_use);
}

TEST_P(Solver, WaitsForTheCallersStreamAndIsDoneOnReturn) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  const Layout layout{.axes = "cyx", .device = GetParam()};
  const SolverArray source(layout, {2, 10, 14});
  const SolverArray expected = output_for(source, layout);
  source.set(values_in("unseen.h5", {"u", "v"}, "tyx"));
  ASSERT_TRUE(is_ok(call(whorl_encode, source, expected)));

  const Stream theirs(GetParam());
  const SolverArray fields(layout, {2, 10, 14});
  const SolverArray latents = output_for(fields, layout);
  const SolverArray fetched = output_for(fields, {.axes = "cyx"});
  ASSERT_TRUE(is_ok(whorl_set_stream(model, theirs.native())));
  copy(fields.memory(), source.memory(), theirs);
  ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
  copy(fetched.memory(), latents.memory(), theirs);
  theirs.synchronize();
  EXPECT_EQ(fetched.get(), expected.get());
}

TEST_P(Solver, IsNotBlamedForAnErrorThatTheCallerLeftUnread) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  const SolverArray fields({.axes = "cyx", .device = GetParam()}, {2, 10, 14});
  const SolverArray latents = output_for(fields, {.axes = "cyx"});
  capi::select_gpu(-1);
  EXPECT_TRUE(is_ok(call(whorl_encode, fields, latents)));
  capi::forget_last_error();
}

TEST_P(Solver, LeavesTheCurrentGpuAsItWas) {
  ASSERT_NO_FATAL_FAILURE(train_and_load("--ratio 4"));
  const SolverArray fields({.axes = "cyx", .device = GetParam()}, {2, 10, 14});
  const SolverArray latents = output_for(fields, {.axes = "cyx"});
  const int last = static_cast<int>(find_gpus().gpus.size()) - 1;
  if (last >= 0) capi::select_gpu(last);
  ASSERT_TRUE(is_ok(call(whorl_encode, fields, latents)));
  if (last < 0) return;
  EXPECT_EQ(capi::current_gpu(), last);

  ASSERT_NO_FATAL_FAILURE(load());
  if (GetParam().is_cuda()) {
    EXPECT_EQ(described("device"), to_string(Device::cuda(last)));
    const int status = call(whorl_encode, fields, latents);
    EXPECT_TRUE(last == 0 ? is_ok(status) : is_refused(status, "is on cuda:0, but the model is on"));
  }
  capi::select_gpu(0);
}

}  // namespace
}  // namespace whorl::test
