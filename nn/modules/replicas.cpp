#include <whorl/core/check.h>
#include <whorl/io/support/checksum.h>
#include <whorl/nn/modules/replicas.h>

#include <map>

namespace whorl::nn {

std::string require_equal_replicas(const Parameters& parameters, const dist::Group& group) {
  const std::uint64_t mine = io::Checksum().add(parameters.values().values()).value();
  const std::vector<std::uint64_t> all = group.all_gather(std::vector{mine});

  std::map<std::uint64_t, int> holders;
  for (const std::uint64_t checksum : all) ++holders[checksum];
  const std::uint64_t usual = std::ranges::max(all, {}, [&](std::uint64_t checksum) { return holders[checksum]; });
  if (holders.size() == 1) return fmt::format("{:016x}", usual);
  fail(
      "The weights on rank {} differ from those on rank {}, which suggests faulty memory, a faulty link or unlike "
      "processors. The last checkpoint is sound, and the same command goes on from it.",
      std::ranges::find_if(all, [&](std::uint64_t checksum) { return checksum != usual; }) - all.begin(),
      std::ranges::find(all, usual) - all.begin());
}

void broadcast_statistics(const Module& model, const dist::Group& group) {
  for (const auto& [name, variable] : model.variables()) {
    if (variable->learned) continue;
    std::vector<float> values = variable->value.values();
    group.broadcast_bytes(std::as_writable_bytes(std::span(values)));
    variable->assign(values);
  }
}

}  // namespace whorl::nn
