#include <hdf5.h>
#include <mpi.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/synthetic_step.h>
#include <whorl/core/check.h>
#include <whorl/core/host.h>
#include <whorl/kernels/cpu/instruction_set.h>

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
    gpus.push_back(
        {{"name", gpu.name}, {"memory_bytes", gpu.memory_bytes}, {"compute_capability", gpu.compute_capability}});
  }
  return {{"version", WHORL_VERSION},
          {"ranks", world.size()},
          {"threads", host::threads()},
          {"vectors", kernels::cpu::instruction_set()},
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
  fmt::print("CPU        {} with {}; {} of memory available\n", count_of(json["threads"], "thread"), text("vectors"),
             host::format_bytes(json["memory_bytes"]));
  for (const Gpu& gpu : find_gpus().gpus) {
    fmt::print("GPU        {}, sm_{}, {}\n", gpu.name, gpu.compute_capability, host::format_bytes(gpu.memory_bytes));
  }
  if (json["gpus"].empty()) fmt::print("GPU        none: {}\n", text("why_no_gpu"));
  fmt::print("Ranks      {}\n", json["ranks"].get<int>());
  fmt::print("Libraries  {}, {}{}{}\n", text("mpi"), text("hdf5"), text("cuda").empty() ? "" : ", ", text("cuda"));
}

/// The loss after a few steps of a small model, which depends on forward, backward and the sums between ranks.
double trial_loss(Device device, const dist::Group& group) {
  const Shape batch{.n = 4, .h = 16, .w = 16, .c = 3};
  SyntheticStep step(nn::design_autoencoder("ai4hpc", 2, batch), batch, device, group);
  step();
  step();
  return group.sum(step().item());
}

}  // namespace

void doctor(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  bool json = false;
  if (!parse(invocation, {.groups = {{"Output", {json_flag(json)}}}, .example = "srun whorl doctor"})) return;

  Json report = survey(world);
  if (world.is_root() && !json) print_survey(report);

  const Device device = world.choose_device();
  const double alone = trial_loss(Device::cpu(), {});
  const double together = trial_loss(device, world);
  const std::string where =
      fmt::format("{} on {}", count_of(world.size(), "rank"), device.is_cuda() ? "the GPU" : "the CPU");
  if (!(std::abs(together - alone) <= 1e-3 * alone)) {
    fail("A trial run with {} gave a loss of {}, but one CPU gives {}. Please report this.", where, together, alone);
  }
  report["trial"] = "passed with " + where;
  if (world.is_root()) fmt::print("{}", json ? to_text(report) : fmt::format("Trial run  passed with {}\n", where));
}

}  // namespace whorl::app
