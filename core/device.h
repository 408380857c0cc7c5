// Devices, and the GPUs that this process can use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace whorl {

class Stream;

enum class DeviceKind : std::uint8_t { cpu, cuda };

/// The CPU or one GPU: where a tensor is stored and its kernels run.
class Device {
 public:
  Device() = default;
  static Device cpu() { return {}; }
  /// Returns a GPU. If there is no such GPU, throws an InputError that says why.
  static Device cuda(int index = 0);

  DeviceKind kind() const { return kind_; }
  int index() const { return index_; }
  bool is_cuda() const { return kind_ == DeviceKind::cuda; }

  /// Returns the stream on which this device's ops run.
  const Stream& stream() const;

  bool operator==(const Device&) const = default;

 private:
  DeviceKind kind_ = DeviceKind::cpu;
  int index_ = 0;
};

/// Returns "cpu" or a name such as "cuda:0".
std::string to_string(Device device);

struct Gpu {
  std::string name;
  std::string uuid;  ///< Identifies the GPU even when a scheduler shows each process its own "device 0".
  std::size_t memory_bytes = 0;
  int compute_capability = 0;  ///< 90 for sm_90
  int multiprocessors = 0;

  bool has_bfloat16() const { return compute_capability >= 80; }
  /// True for the emulator's GPU, whose timings say nothing about real hardware.
  bool is_emulated() const { return name.starts_with("Emulated"); }
};

struct GpuSurvey {
  std::vector<Gpu> gpus;
  std::string why_none;   ///< The reason why `gpus` is empty, if it is.
  std::string libraries;  ///< The CUDA versions in use; empty in a build without CUDA.
};

/// Returns the GPUs that this process can see.
const GpuSurvey& find_gpus();

inline const Gpu& gpu_of(Device device) { return find_gpus().gpus.at(device.index()); }

}  // namespace whorl
