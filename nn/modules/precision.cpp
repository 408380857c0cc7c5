#include <whorl/core/check.h>
#include <whorl/kernels/cpu/bf16/unit.h>
#include <whorl/nn/modules/precision.h>

#include <algorithm>
#include <array>

namespace whorl::nn {
namespace {

/// In the order of `Precision`.
constexpr std::array precision_names{"fp32", "tf32", "bf16", "auto"};

}  // namespace

const char* name_of(Precision precision) { return precision_names.at(static_cast<std::size_t>(precision)); }

Precision precision_named(std::string_view name) {
  const auto* const found = std::ranges::find(precision_names, name);
  require(found != precision_names.end(), "The precision must be auto, fp32, tf32 or bf16, not '{}'.", name);
  return static_cast<Precision>(found - precision_names.begin());
}

bool can_run(Precision precision, Device device) {
  if (precision == Precision::fp32 || precision == Precision::automatic) return true;
  if (!device.is_cuda()) return precision == Precision::bf16 && kernels::bf16::unit() != nullptr;
  return gpu_of(device).has_bfloat16();
}

// The CPU's bf16 kernels have not been timed on real instructions, so they run only when asked for.
bool has_fast_bf16(Device device) { return device.is_cuda() && gpu_of(device).has_bfloat16(); }

void require_can_run(Precision precision, Device device) {
  require(can_run(precision, device), "{} needs a GPU from sm_80 on{}. On {}, use the precision fp32.",
          name_of(precision), precision == Precision::bf16 ? ", or a CPU with AMX or AVX-512 BF16" : "",
          device.is_cuda() ? gpu_of(device).name : "this CPU");
}

}  // namespace whorl::nn
