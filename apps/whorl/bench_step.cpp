#include <fmt/core.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/synthetic_step.h>
#include <whorl/core/host.h>
#include <whorl/core/pool.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

/// Short steps are timed in runs of about 100 ms, so that a GPU's queue stays full.
double median_step_ms(SyntheticStep& step, Index timings, Device device, const dist::Group& group) {
  const auto time_ms = [&](Index repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (Index i = 0; i < repeats; ++i) step();
    device.stream().synchronize();
    const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / static_cast<double>(repeats);
  };
  time_ms(2);
  const Index repeats = group.broadcast(std::max<Index>(1, std::llround(100 / time_ms(1))));
  std::vector<double> times(timings);
  for (double& time : times) time = time_ms(repeats);
  std::ranges::sort(times);
  return (times[(timings - 1) / 2] + times[timings / 2]) / 2;
}

}  // namespace

void bench_step(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  Workload workload;
  Index timings = 7;
  Machine machine{.precision = "auto"};
  bool json = false;
  const Usage usage{
      .groups = {workload.flags(),
                 machine.flags(),
                 {"Output",
                  {number("steps", "N", timings, Limits<Index>{1, 1'000'000}, "How many timings the median is of"),
                   json_flag(json)}}},
      .required = {"shape"},
      .example = "whorl bench step --model ai4hpc --shape 16,3,248,192"};
  if (!parse(invocation, usage)) return;

  const Device device = machine.claim(world);
  double step_ms = 0;
  nn::Architecture architecture;
  with_memory_advice("Choose a smaller --shape.", [&] {
    SyntheticStep step(workload, device, machine.chosen_precision(), world);
    architecture = step.architecture();
    step.fill_with_noise();
    step_ms = median_step_ms(step, timings, device, world);
  });
  const std::size_t peak = device.is_cuda() ? Pool::of(device).usage().peak_in_use : host::peak_resident_memory();

  if (!world.is_root()) return;
  if (json) {
    fmt::print("{}", to_text({{"step_ms", step_ms},
                              {"peak_bytes", peak},
                              {"model", workload.model},
                              {"shape", workload.shape},
                              {"stride", space_axes(architecture.stride, architecture.dimensions)},
                              {"latent_channels", architecture.latent_channels},
                              {"device", machine.device},
                              {"precision", machine.precision},
                              {"threads", host::threads()},
                              {"ranks", world.size()}}));
  } else {
    fmt::print("{:.4g} ms a step and {} at the peak, on {}\n", step_ms, host::format_bytes(peak),
               machine.describe(world, device));
  }
}

}  // namespace whorl::app
