#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/memory/pool.h>
#include <whorl/workflows/bench/bench_step.h>
#include <whorl/workflows/bench/synthetic_step.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/timing.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

/// Returns the letters of these axes, in the order "xyz".
std::string xyz_letters(const io::AxisSet& axes) {
  std::string letters;
  for (int axis = 2; axis >= 0; --axis) {
    if (axes[axis]) letters += "zyx"[axis];
  }
  return letters;
}

}  // namespace

Usage usage_of(BenchStepOptions& options) {
  return {.groups = {options.workload.options(),
                     options.machine.options(),
                     options.step.options(),
                     {"Output",
                      {number("steps", "N", options.steps, Limits<Index>{1, 1'000'000},
                              "How many timings the median is of")}}},
          .required = {"shape"}};
}

Printout bench_step(const Context& context, const BenchStepOptions& options) {
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  const Workload& workload = options.workload;
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  double step_ms = 0;
  std::size_t activations = 0;
  nn::Architecture architecture;
  with_memory_advice(fmt::format("Choose a smaller {}.", "shape"_option), [&] {
    SyntheticStep step(workload, device, machine.chosen_precision(), world, options.step.step_options());
    architecture = step.architecture();
    step.fill_with_noise();
    step_ms = 1e3 * Timer{.device = device, .group = world, .timings = options.steps}.seconds_of([&] { step(); });
    const Pool::Usage memory = Pool::of(device).usage();
    activations = (device.is_cuda() ? memory.peak_reserved : memory.peak_in_use) - memory.in_use;
  });
  const auto on_any_rank = [&](std::size_t bytes) { return std::ranges::max(world.all_gather(std::vector{bytes})); };
  const std::size_t peak =
      on_any_rank(device.is_cuda() ? Pool::of(device).usage().peak_reserved : host::peak_resident_memory());
  activations = on_any_rank(activations);

  Json stages = Json::array();
  for (const nn::Stage& stage : architecture.stages)
    stages.push_back({{"stride", stage.stride},
                      {"channels", stage.channels},
                      {"hidden", stage.hidden},
                      {"encoder_hidden", stage.encoder_hidden}});
  Json report{
      {"step_ms", step_ms},         {"peak_bytes", peak},       {"activation_bytes", activations},
      {"model", workload.model},    {"shape", workload.shape},  {"periodic", xyz_letters(architecture.periodic)},
      {"stages", stages},           {"device", machine.device}, {"precision", machine.precision},
      {"threads", host::threads()}, {"ranks", world.size()}};
  if (!architecture.layers.empty()) report["layers"] = architecture.layers;
  if (!architecture.options.empty()) report["options"] = architecture.options;
  return {.text = fmt::format("{:.4g} ms a step and {} at the peak, on {}\n", step_ms, host::format_bytes(peak),
                              machine.describe(world, device)),
          .json = to_text(report)};
}

}  // namespace whorl::workflows
