// The emulator's switches. Each starts from its WHORL_EMULATOR_* environment variable.
#pragma once

#include <cstdint>

namespace whorl::emulator {

/// The order in which blocks, warps and lanes take their turns.
enum class Order : std::uint8_t { forward, reverse, shuffled };

/// Whether enqueued work runs as late or as early as it may.
enum class Streams : std::uint8_t { lazy, eager };

/// Which engines cuDNN's heuristics offer. `old` is `all` from cuDNN 9.8. With `real`, the real library chooses and
/// plans for a description of the GPU.
enum class Engines : std::uint8_t { all, fallback, none, old, real };

/// Whose compute capability, shared memory and description for cuDNN the GPUs have.
enum class Model : std::uint8_t { h100, t4 };

struct Settings {
  Order order = Order::shuffled;
  Streams streams = Streams::lazy;
  Engines engines = Engines::all;
};

Settings settings();

/// Replaces the settings for as long as it lives. Work obeys those in force when it runs.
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
