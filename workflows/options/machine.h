#pragma once

#include <whorl/dist/ranks/world.h>
#include <whorl/nn/modules/precision.h>
#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

/// Where a command computes.
struct Machine {
  std::string device = "auto";
  std::string precision = "fp32";  ///< "auto" stays so only where bf16 is fast. See `nn::Precision::automatic`.
  bool only_times = false;         ///< Nothing is learned, so "auto" is the precision that training would start in.
  std::optional<Index> threads;
  Words variants;
  double deadline = dist::World::default_deadline;

  OptionGroup options();

  /// Sets the threads and chooses this rank's device. The fields then say what was chosen.
  Device claim(const dist::World& world);
  nn::Precision chosen_precision() const { return nn::precision_named(precision); }

  /// "3 ranks (CPU, 2 threads each)"
  std::string describe(const dist::World& world, Device chosen) const;
};

/// Adds what to do about it to an OutOfMemory from `work`.
void with_memory_advice(const std::string& advice, const std::function<void()>& work);

}  // namespace whorl::workflows
