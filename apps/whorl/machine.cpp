#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/check.h>
#include <whorl/core/host.h>

namespace whorl::app {

FlagGroup Machine::flags() {
  return {"Machine",
          {choice("device", device, {"auto", "cpu", "cuda"}, "auto takes GPUs if every rank sees one"),
           choice("precision", precision, {"fp32"}, "Of the arithmetic"),
           number("threads", "N", threads, Limits<Index>{1, 1024}, "For each rank. Default: its share of the cores")}};
}

Device Machine::claim(const dist::World& world) {
  if (threads) host::set_threads(static_cast<int>(*threads));
  threads = host::threads();
  std::optional<DeviceKind> kind;
  if (device != "auto") kind = device == "cuda" ? DeviceKind::cuda : DeviceKind::cpu;
  const Device chosen = world.choose_device(kind);
  device = chosen.is_cuda() ? "cuda" : "cpu";
  return chosen;
}

std::string Machine::describe(const dist::World& world, Device chosen) const {
  const std::string one =
      chosen.is_cuda() ? find_gpus().gpus[chosen.index()].name : "CPU, " + count_of(threads.value_or(1), "thread");
  return world.size() > 1 ? fmt::format("{} ranks ({} each)", world.size(), one) : one;
}

void with_memory_advice(const std::string& advice, const std::function<void()>& work) {
  try {
    work();
  } catch (const OutOfMemory& error) {
    fail<OutOfMemory>("{} {}", error.what(), advice);
  }
}

}  // namespace whorl::app
