#include <hdf5.h>
#include <mpi.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/kernels/cpu/bf16/unit.h>
#include <whorl/kernels/cpu/instruction_set.h>
#include <whorl/workflows/bench/synthetic_step.h>
#include <whorl/workflows/support/output.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::app {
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

Json survey(const dist::World& world) {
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

void print_survey(const Json& json) {
  const auto text = [&](const char* key) { return json[key].get<std::string>(); };
  fmt::print("Whorl      {}\n", text("version"));
  fmt::print("CPU        {} with {}{}; {} of memory available\n", count_of(json["threads"], "thread"), text("vectors"),
             text("bf16").empty() ? "" : " and " + text("bf16"), host::format_bytes(json["memory_bytes"]));
  for (const Gpu& gpu : find_gpus().gpus) {
    fmt::print("GPU        {}, sm_{}, {}\n", gpu.name, gpu.compute_capability, host::format_bytes(gpu.memory_bytes));
  }
  if (json["gpus"].empty()) fmt::print("GPU        none: {}\n", text("why_no_gpu"));
  fmt::print("Ranks      {}\n", json["ranks"].get<int>());
  fmt::print("Libraries  {}, {}{}{}\n", text("mpi"), text("hdf5"), text("cuda").empty() ? "" : ", ", text("cuda"));
}

/// The loss after a few steps of a small model, which depends on forward, backward and the sums between ranks.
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

void doctor(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  bool json = false;
  bool no_trial = false;
  if (!parse(invocation, {.groups = {{"Output", {json_option(json), toggle("no-trial", no_trial, "Only look")}}},
                          .example = "srun whorl doctor"}))
    return;

  Json report = survey(world);
  if (world.is_root() && !json) print_survey(report);

  if (!no_trial) report["trial"] = try_out(world);
  if (!world.is_root()) return;
  if (json) {
    fmt::print("{}", to_text(report));
  } else if (!no_trial) {
    fmt::print("Trial run  {}\n", report["trial"].get<std::string>());
  }
}

}  // namespace whorl::app
