#include <whorl/apps/whorl/commands.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/workflows/bench/sum_timing.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/step_options.h>
#include <whorl/workflows/support/output.h>

#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

struct Contender {
  std::string name;
  std::shared_ptr<dist::Communicator> communicator;
};

std::vector<Contender> contenders(const dist::Group& group, Device device) {
  std::vector<Contender> all;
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

void bench_allreduce(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::vector<Index> bytes{1 << 10, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, 1 << 26};
  Index rounds = 7;
  Machine machine;
  bool json = false;
  const Usage usage{
      .groups = {{"Sums",
                  {sizes("bytes", "N,N...", bytes, "The sizes"),
                   number("rounds", "N", rounds, Limits<Index>{1, 1000}, "In which the algorithms take turns"),
                   json_option(json)}},
                 machine.options()},
      .example = "mpirun -n 4 whorl bench allreduce"};
  if (!parse(invocation, usage)) return;
  require(world.size() > 1, "whorl bench allreduce needs at least two ranks. For example:\n  {}", usage.example);
  require(std::ranges::max(bytes) <= Index{1} << 32, "--bytes goes up to 4 GiB.");
  const Device device = machine.claim(world);
  const Timer timer{.device = device, .group = world, .timings = 1, .run_seconds = 0.03};
  const std::vector<Contender> all = contenders(world, device);

  std::string table = fmt::format("Bus bandwidth in GB/s, and microseconds a sum, on {}\n\n{:>10}",
                                  machine.describe(world, device), "size");
  for (const Contender& contender : all) table += fmt::format("{:>18}", contender.name);
  Json results = Json::array();
  for (const Index size : bytes) {
    std::vector<std::vector<double>> times(all.size());
    for (Index round = 0; round < rounds; ++round) {
      for (std::size_t i = 0; i < all.size(); ++i)
        times[i].push_back(seconds_to_sum(*all[i].communicator, size, timer));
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
  if (!world.is_root()) return;
  fmt::print(
      "{}", json ? to_text({{"ranks", world.size()}, {"device", machine.device}, {"results", results}}) : table + "\n");
}

}  // namespace whorl::app
