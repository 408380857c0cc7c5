#include <hdf5.h>
#include <mpi.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/kernels/cpu/bf16/unit.h>
#include <whorl/kernels/cpu/instruction_set.h>
#include <whorl/workflows/bench/doctor.h>
#include <whorl/workflows/bench/synthetic_step.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/text.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format("HDF5 {}.{}.{}", major, minor, release);
}

Json machine_json(const dist::World& world) {
  Json gpus = Json::array();
  for (const Gpu& gpu : find_gpus().gpus) {
    gpus.push_back({{"name", gpu.name},
                    {"memory_bytes", gpu.memory_bytes},
                    {"compute_capability", gpu.compute_capability},
                    {"emulated", gpu.is_emulated()}});
  }
  return {{"version", WHORL_VERSION},
          {"ranks", world.size()},
          {"threads", host::threads()},
          {"vectors", kernels::cpu::instruction_set()},
          {"bf16", kernels::bf16::unit() != nullptr ? kernels::bf16::unit()->name : ""},
          {"memory_bytes", host::available_memory()},
          {"gpus", gpus},
          {"why_no_gpu", find_gpus().why_none},
          {"cuda", find_gpus().libraries},
          {"mpi", mpi_version()},
          {"hdf5", hdf5_version()}};
}

std::string machine_text(const Json& json) {
  const auto text = [&](const char* key) { return json[key].get<std::string>(); };
  std::string lines = fmt::format("Whorl      {}\n", text("version"));
  lines += fmt::format("CPU        {} with {}{}; {} of memory available\n", count_of(json["threads"], "thread"),
                       text("vectors"), text("bf16").empty() ? "" : " and " + text("bf16"),
                       host::format_bytes(json["memory_bytes"]));
  for (const Gpu& gpu : find_gpus().gpus) {
    lines += fmt::format("GPU        {}, sm_{}, {}\n", gpu.name, gpu.compute_capability,
                         host::format_bytes(gpu.memory_bytes));
  }
  if (json["gpus"].empty()) lines += fmt::format("GPU        none: {}\n", text("why_no_gpu"));
  lines += fmt::format("Ranks      {}\n", json["ranks"].get<int>());
  lines +=
      fmt::format("Libraries  {}, {}{}{}\n", text("mpi"), text("hdf5"), text("cuda").empty() ? "" : ", ", text("cuda"));
  return lines;
}

/// Returns a small model's loss after a few steps. It depends on both passes, and on the sums between ranks.
double trial_loss(Device device, const dist::Group& group) {
  SyntheticStep step({.model = "ai4hpc", .shape = {4, 3, 16, 16}}, device, nn::Precision::fp32, group);
  step.fill_with_noise();
  step();
  step();
  return group.sum(step().item());
}

std::string try_out(const dist::World& world) {
  const Device device = world.choose_device();
  const double alone = trial_loss(Device::cpu(), {});
  const double together = trial_loss(device, world);
  const std::string where =
      fmt::format("{} on {}", count_of(world.size(), "rank"), device.is_cuda() ? "the GPU" : "the CPU");
  if (!(std::abs(together - alone) <= 1e-3 * alone)) {
    fail("A trial run with {} gave a loss of {}, but one CPU gives {}. Please report this.", where, together, alone);
  }
  return "passed with " + where;
}

}  // namespace

Usage usage_of(DoctorOptions& options) {
  return {.groups = {{"Output", {toggle("no-trial", options.no_trial, "Only look")}}}};
}

std::string doctor(const Context& context, const DoctorOptions& options,
                   const std::function<void(const std::string&)>& show) {
  const WorkListener listener = context.listen();
  const bool shows = show && context.world.is_root();
  Json findings = machine_json(context.world);
  if (shows) show(machine_text(findings));
  if (!options.no_trial) {
    const std::string outcome = try_out(context.world);
    findings["trial"] = outcome;
    if (shows) show(fmt::format("Trial run  {}\n", outcome));
  }
  return to_text(findings);
}

}  // namespace whorl::workflows
