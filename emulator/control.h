// The emulator's settings. Each takes its first value from a WHORL_EMULATOR_* environment variable.
#pragma once

#include <cstdint>

namespace whorl::emulator {

/// The order in which blocks, warps and lanes are run.
enum class Order : std::uint8_t { forward, reverse, shuffled };

/// Whether enqueued work runs as late or as early as it may.
enum class Streams : std::uint8_t { lazy, eager };

/// Which engines cuDNN's heuristics offer. `old` offers the same as `all`, but as cuDNN 9.8. With `real`, the real
/// library chooses and plans the engines from a description of the GPU.
enum class Engines : std::uint8_t { all, fallback, none, old, real };

/// The GPU whose compute capability, shared memory and cuDNN description are emulated.
enum class Model : std::uint8_t { h100, t4 };

struct Settings {
  Order order = Order::shuffled;
  Streams streams = Streams::lazy;
  Engines engines = Engines::all;
};

Settings settings();

/// Replaces the settings for this scope. Enqueued work obeys the settings that are in force when it runs.
class ScopedSettings {
 public:
  explicit ScopedSettings(const Settings& replacement);
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;
  ~ScopedSettings();

 private:
  Settings previous_;
};

int gpu_count();
int multiprocessor_count();
Model gpu_model();

}  // namespace whorl::emulator
