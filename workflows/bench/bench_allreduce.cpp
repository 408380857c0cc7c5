#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/workflows/bench/bench_allreduce.h>
#include <whorl/workflows/bench/sum_timing.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/options/step_options.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

struct NamedAlgorithm {
  std::string name;
  std::shared_ptr<dist::Communicator> communicator;
};

std::vector<NamedAlgorithm> algorithms_for(const dist::Group& group, Device device) {
  std::vector<NamedAlgorithm> all;
  const bool spans_hosts = group.spans_hosts();
  for (const std::string name : {"ring", "hierarchical", "library", "server", "auto"}) {
    if (name == "hierarchical" && !spans_hosts) continue;
    all.push_back({name, dist::Communicator::create(group, device, {algorithm_named(name)})});
  }
  all.push_back(
      {"ring-bf16", dist::Communicator::create(group, device, {dist::Algorithm::ring, /*bfloat16_wire=*/true})});
  return all;
}

}  // namespace

Usage usage_of(BenchAllreduceOptions& options) {
  return {.groups = {
              {"Sums",
               {sizes("bytes", "N,N...", options.bytes, "The sizes"),
                number("rounds", "N", options.rounds, Limits<Index>{1, 1000}, "In which the algorithms take turns")}},
              options.machine.options()}};
}

Printout bench_allreduce(const Context& context, const BenchAllreduceOptions& options) {
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  require(world.size() > 1,
          "whorl bench allreduce needs at least two ranks. For example:\n  mpirun -n 4 whorl bench allreduce");
  require(std::ranges::all_of(options.bytes, [](Index size) { return size <= Index{1} << 32; }), "{} goes up to 4 GiB.",
          "bytes"_option);
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  const Timer timer{.device = device, .group = world, .timings = 1, .run_seconds = 0.03};
  const std::vector<NamedAlgorithm> all = algorithms_for(world, device);

  std::string table = fmt::format("Bus bandwidth in GB/s, and microseconds a sum, on {}\n\n{:>10}",
                                  machine.describe(world, device), "size");
  for (const NamedAlgorithm& algorithm : all) table += fmt::format("{:>18}", algorithm.name);
  Json results = Json::array();
  ProgressMeter meter("Timing", std::ssize(options.bytes) * options.rounds);
  for (const Index size : options.bytes) {
    std::vector<std::vector<double>> times(all.size());
    for (Index round = 0; round < options.rounds; ++round) {
      for (std::size_t i = 0; i < all.size(); ++i)
        times[i].push_back(seconds_to_sum(*all[i].communicator, size, timer));
      meter.advance();
    }
    table += fmt::format("\n{:>10}", host::format_bytes(size));
    for (std::size_t i = 0; i < all.size(); ++i) {
      const double seconds = median(times[i]);
      const double rate = static_cast<double>(size) / seconds / 1e9;
      table += fmt::format("{:>9.2f}{:>9.0f}", rate * bus_factor(world.size()), 1e6 * seconds);
      results.push_back({{"bytes", size},
                         {"algorithm", all[i].name},
                         {"seconds", seconds},
                         {"algorithm_gb_per_second", rate},
                         {"bus_gb_per_second", rate * bus_factor(world.size())}});
    }
  }
  return {.text = table + '\n',
          .json = to_text({{"ranks", world.size()}, {"device", machine.device}, {"results", results}})};
}

}  // namespace whorl::workflows
