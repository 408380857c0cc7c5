#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/kernels/table.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>

namespace whorl::workflows {

Option threads_option(std::optional<Index>& threads) {
  return number("threads", "N", threads, Limits<Index>{1, 1024}, "For each rank. Default: its share of the cores")
      .not_searchable();
}

OptionGroup Machine::options() {
  return {"Machine",
          {choice("device", device, {"auto", "cpu", "cuda"}, "auto takes GPUs if every rank sees one").not_searchable(),
           choice("precision", precision, {"auto", "fp32", "tf32", "bf16"},
                  "auto is fp32, but trains in bf16 while that is faster and costs no accuracy"),
           threads_option(threads),
           names("variant", "OP=NAME...", variants, "Force a kernel wherever it applies, as in conv=cudnn"),
           number("deadline", "SECONDS", deadline, Limits<double>{0, 1e9},
                  "A rank that is dead or stalled for so long ends the job; 0 for never")}};
}

Device Machine::claim(const dist::World& world) {
  require(deadline == 0 || deadline >= 1, "{} must be 0 or at least 1 second, not {}.", "deadline"_option, deadline);
  if (deadline != dist::World::default_deadline) world.set_deadline(deadline);
  if (threads) host::set_threads(static_cast<int>(*threads));
  threads = host::threads();
  std::optional<DeviceKind> kind;
  if (device != "auto") kind = device == "cuda" ? DeviceKind::cuda : DeviceKind::cpu;
  const Device chosen = world.choose_device(kind);
  device = chosen.is_cuda() ? "cuda" : "cpu";
  if (precision == "auto" && world.max(nn::has_fast_bf16(chosen) ? 0 : 1) > 0) precision = "fp32";
  if (precision == "auto" && only_times) precision = "bf16";

  // A choice for conv reaches the fused convolutions too, unless they have one of their own.
  Words ordered = variants;
  std::ranges::stable_partition(ordered, [](const std::string& variant) { return !variant.starts_with("fused"); });
  for (const std::string& variant : ordered) {
    const std::size_t equals = variant.find('=');
    require(equals != std::string::npos, "{} must be like conv=cudnn, not '{}'.", "variant"_option, variant);
    kernels::prefer(variant.substr(0, equals), variant.substr(equals + 1));
  }
  return chosen;
}

std::string Machine::describe(const dist::World& world, Device chosen) const {
  std::string each = chosen.is_cuda() ? gpu_of(chosen).name : "CPU, " + count_of(threads.value_or(1), "thread");
  if (chosen.is_cuda() || precision != "fp32") each += ", " + precision;
  return world.size() > 1 ? fmt::format("{} ranks ({} each)", world.size(), each) : each;
}

MachineScope::MachineScope(const dist::World& world, Machine machine)
    : world_(world),
      machine_(std::move(machine)),
      earlier_threads_(host::threads()),
      earlier_deadline_(world.deadline()) {
  if (machine_.threads) host::set_threads(static_cast<int>(*machine_.threads));
}

MachineScope::~MachineScope() {
  host::set_threads(earlier_threads_);
  world_.set_deadline(earlier_deadline_);
  for (const std::string& variant : machine_.variants) {
    const std::string op = variant.substr(0, variant.find('='));
    for (kernels::Table* table : kernels::Table::all()) {
      const bool follows_conv = op.starts_with("conv") && table->name().starts_with("fused.conv");
      if (follows_conv || table->name() == op || table->name().starts_with(op + ".")) table->prefer("");
    }
  }
}

void with_memory_advice(const std::string& advice, const std::function<void()>& work) {
  try {
    work();
  } catch (const OutOfMemory& error) {
    fail<OutOfMemory>("{} {}", error.what(), advice);
  }
}

}  // namespace whorl::workflows
