// The options that say where a workflow computes: the device, the precision and the threads.
#pragma once

#include <whorl/dist/ranks/world.h>
#include <whorl/nn/modules/precision.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace whorl::workflows {

struct Option;
struct OptionGroup;

Option threads_option(std::optional<Index>& threads);

struct Machine {
  std::string device = "auto";        ///< "cpu", "cuda", or "auto" for GPUs if every rank sees one.
  std::string precision = "fp32";     ///< A name of `nn::Precision`. "auto" becomes "fp32" unless bf16 is fast.
  bool only_times = false;            ///< For benchmarks: "auto" becomes the precision that training would start in.
  std::optional<Index> threads;       ///< For each rank. Default: its share of the cores.
  std::vector<std::string> variants;  ///< Kernels to force wherever they apply, as in "conv=cudnn".
  double deadline = dist::World::default_deadline;  ///< Seconds after which a silent rank ends the job; 0 for never.

  /// Returns the table of these options, which refers to this object.
  OptionGroup options();

  /// Sets the process's threads, variants and deadline, and returns this rank's device. The members then say what
  /// was chosen. A `MachineScope` undoes the changes to the process.
  Device claim(const dist::World& world);
  nn::Precision chosen_precision() const { return nn::precision_named(precision); }

  /// Returns text such as "3 ranks (CPU, 2 threads each)".
  std::string describe(const dist::World& world, Device chosen) const;
};

/// Undoes `Machine::claim` at the end of a scope, so that a workflow's choices do not reach later calls. Make it
/// before claiming. It sets the threads itself, for work that needs no device. Forced ops return to their usual
/// variants, and a changed deadline to its default.
class MachineScope {
 public:
  MachineScope(const dist::World& world, Machine machine);
  ~MachineScope();
  MachineScope(const MachineScope&) = delete;
  MachineScope& operator=(const MachineScope&) = delete;

 private:
  const dist::World& world_;
  Machine machine_;
  int earlier_threads_;
  double earlier_deadline_;
};

/// Runs `work`, and appends the advice to the message of an OutOfMemory that it throws.
void with_memory_advice(const std::string& advice, const std::function<void()>& work);

}  // namespace whorl::workflows
