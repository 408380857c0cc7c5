#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/synthetic_step.h>
#include <whorl/core/check.h>
#include <whorl/core/host.h>
#include <whorl/core/pool.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

Shape batch_shape(std::span<const Index> sizes) {
  require(sizes.size() >= 3 && sizes.size() <= 5,
          "--shape needs the samples, the channels and one to three space sizes, as in 16,3,248,192.");
  double values = 1;
  for (const Index size : sizes) values *= static_cast<double>(size);
  require(values < 1e15, "--shape holds {:.0e} values, which no memory does.", values);
  return Shape::of(sizes[0], extent_from(sizes.subspan(2)), sizes[1]);
}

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
  std::string model = "cae";
  std::optional<double> ratio;
  std::vector<Index> shape;
  Index timings = 7;
  Machine machine;
  bool json = false;
  const Usage usage{
      .groups = {{"Step",
                  {choice("model", model, nn::autoencoder_names(), "The autoencoder"),
                   number("ratio", "R", ratio, Limits<double>{1, 1e6}, "For cae. Default: 16"),
                   sizes("shape", "N,C,SPACE...", shape, "Of the batch, over all ranks"),
                   number("steps", "N", timings, Limits<Index>{1, 1'000'000}, "How many timings the median is of")}},
                 machine.flags(),
                 {"Output", {json_flag(json)}}},
      .required = {"shape"},
      .example = "whorl bench step --model ai4hpc --shape 16,3,248,192"};
  if (!parse(invocation, usage)) return;
  require(model == "cae" || !ratio, "--ratio is for --model cae. The ratio of {} is fixed.", model);

  const Shape batch = batch_shape(shape);
  const Device device = machine.claim(world);
  double step_ms = 0;
  with_memory_advice("Choose a smaller --shape.", [&] {
    const int dimensions = static_cast<int>(shape.size()) - 2;
    SyntheticStep step(nn::design_autoencoder(model, dimensions, batch, ratio.value_or(16)), batch, device, world);
    step_ms = median_step_ms(step, timings, device, world);
  });
  const std::size_t peak = device.is_cuda() ? Pool::of(device).usage().peak_in_use : host::peak_resident_memory();

  if (!world.is_root()) return;
  if (json) {
    fmt::print("{}", to_text({{"step_ms", step_ms},
                              {"peak_bytes", peak},
                              {"model", model},
                              {"shape", shape},
                              {"device", machine.device},
                              {"threads", host::threads()},
                              {"ranks", world.size()}}));
  } else {
    fmt::print("{:.4g} ms a step and {} at the peak, on {}\n", step_ms, host::format_bytes(peak),
               machine.describe(world, device));
  }
}

}  // namespace whorl::app
