#include <fmt/core.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/memory/pool.h>
#include <whorl/workflows/bench/synthetic_step.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/step_options.h>
#include <whorl/workflows/support/output.h>
#include <whorl/workflows/support/timing.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

/// In the order "xyz".
std::string letters_of(const io::AxisSet& axes) {
  std::string letters;
  for (int axis = 2; axis >= 0; --axis) {
    if (axes[axis]) letters += "zyx"[axis];
  }
  return letters;
}

}  // namespace

void bench_step(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  Workload workload;
  Index timings = 7;
  Machine machine{.precision = "auto", .only_times = true};
  StepSettings spreading;
  bool json = false;
  const Usage usage{
      .groups = {workload.options(),
                 machine.options(),
                 spreading.options(),
                 {"Output",
                  {number("steps", "N", timings, Limits<Index>{1, 1'000'000}, "How many timings the median is of"),
                   json_option(json)}}},
      .required = {"shape"},
      .example = "whorl bench step --model ai4hpc --shape 16,3,248,192"};
  if (!parse(invocation, usage)) return;

  const Device device = machine.claim(world);
  double step_ms = 0;
  std::size_t activations = 0;
  nn::Architecture architecture;
  with_memory_advice("Choose a smaller --shape.", [&] {
    SyntheticStep step(workload, device, machine.chosen_precision(), world, spreading.step_options());
    architecture = step.architecture();
    step.fill_with_noise();
    step_ms = 1e3 * Timer{.device = device, .group = world, .timings = timings}.seconds_of([&] { step(); });
    const Pool::Usage memory = Pool::of(device).usage();
    activations = (device.is_cuda() ? memory.peak_reserved : memory.peak_in_use) - memory.in_use;
  });
  const auto on_any_rank = [&](std::size_t bytes) { return std::ranges::max(world.all_gather(std::vector{bytes})); };
  const std::size_t peak =
      on_any_rank(device.is_cuda() ? Pool::of(device).usage().peak_reserved : host::peak_resident_memory());
  activations = on_any_rank(activations);

  if (!world.is_root()) return;
  if (json) {
    Json stages = Json::array();
    for (const nn::Stage& stage : architecture.stages)
      stages.push_back({{"stride", stage.stride},
                        {"channels", stage.channels},
                        {"hidden", stage.hidden},
                        {"encoder_hidden", stage.encoder_hidden}});
    Json report{
        {"step_ms", step_ms},         {"peak_bytes", peak},       {"activation_bytes", activations},
        {"model", workload.model},    {"shape", workload.shape},  {"periodic", letters_of(architecture.periodic)},
        {"stages", stages},           {"device", machine.device}, {"precision", machine.precision},
        {"threads", host::threads()}, {"ranks", world.size()}};
    if (!architecture.layers.empty()) report["layers"] = architecture.layers;
    fmt::print("{}", to_text(report));
  } else {
    fmt::print("{:.4g} ms a step and {} at the peak, on {}\n", step_ms, host::format_bytes(peak),
               machine.describe(world, device));
  }
}

}  // namespace whorl::app
