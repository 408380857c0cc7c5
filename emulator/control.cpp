#include <whorl/emulator/control.h>
#include <whorl/emulator/errors.h>

#include <array>
#include <cstdlib>
#include <initializer_list>
#include <mutex>
#include <string_view>
#include <utility>

namespace whorl::emulator {
namespace {

/// Returns the index of the variable's value in `choices`.
template <class T>
T choice(const char* variable, std::initializer_list<std::string_view> choices, T otherwise) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets it meanwhile
  if (value == nullptr || *value == '\0') return otherwise;
  std::string listed;
  int position = 0;
  for (const std::string_view name : choices) {
    if (name == value) return static_cast<T>(position);
    listed.append(position++ == 0 ? "" : ", ").append(name);
  }
  fault(std::string(variable) + " is \"" + value + "\". Use one of: " + listed + ".");
}

std::mutex settings_mutex;

Settings& current_settings() {
  static Settings current{
      .order = choice("WHORL_EMULATOR_ORDER", {"forward", "reverse", "shuffled"}, Order::shuffled),
      .streams = choice("WHORL_EMULATOR_STREAMS", {"lazy", "eager"}, Streams::lazy),
      .engines = choice("WHORL_EMULATOR_CUDNN", {"all", "fallback", "none", "old", "real"}, Engines::all)};
  return current;
}

Settings replace_settings(const Settings& replacement) {
  const std::scoped_lock lock(settings_mutex);
  return std::exchange(current_settings(), replacement);
}

}  // namespace

Settings settings() {
  const std::scoped_lock lock(settings_mutex);
  return current_settings();
}

ScopedSettings::ScopedSettings(const Settings& replacement) : previous_(replace_settings(replacement)) {}

ScopedSettings::~ScopedSettings() { replace_settings(previous_); }

int gpu_count() {
  static const int count = choice("WHORL_EMULATOR_GPUS", {"0", "1", "2", "3", "4", "5", "6", "7", "8"}, 4);
  return count;
}

// The default is small, since grids are sized from this count and each thread costs time. The other choices are a T4's
// and an H100's.
int multiprocessor_count() {
  static const int count = std::array{2, 40, 132}[choice("WHORL_EMULATOR_MULTIPROCESSORS", {"2", "40", "132"}, 0)];
  return count;
}

Model gpu_model() {
  static const Model model = choice("WHORL_EMULATOR_MODEL", {"h100", "t4"}, Model::h100);
  return model;
}

}  // namespace whorl::emulator
