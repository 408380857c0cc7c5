// Capturing a training step as a CUDA graph, and replaying it.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/loading/batch.h>

#include <functional>
#include <memory>

namespace whorl::nn {

/// Runs a step as one CUDA graph, collectives included. The first batch of each shape gets a dry run, which tunes the
/// kernels, and then runs eagerly. The second is captured, and later ones are replayed. All ranks must make the same
/// calls.
///
/// A replay repeats the same kernels with the same arguments. A dry run before each replay therefore checks that the
/// step still makes the same calls with the same numbers and tensors, and if it does not, the step runs eagerly from
/// then on. To keep the graph, hold what changes in a tensor, and `fill` that between steps. The step always runs
/// eagerly on the CPU, where ranks share a GPU, under a `Profile`, and if it waits for the device or keeps a tensor
/// that it made.
class CapturedStep {
 public:
  using Step = std::function<Tensor(const io::Batch&)>;

  CapturedStep(Device device, const dist::Group& group, Step step, bool may_capture = true);
  ~CapturedStep();

  /// Takes a step. On a GPU, the result is valid until the next call.
  Tensor operator()(const io::Batch& batch);

  /// Allocates a step's memory and chooses its kernels, but computes nothing. If one rank fails, all do.
  void dry_run(const io::Batch& batch);

  /// Turning the check off saves the host a dry run in each step, but freezes whatever the step reads on the host.
  void set_checking(bool checking);
  /// Sets the seed of the noise, and the number of the next step. Both are 0 at first, and each step counts.
  void set_noise(std::uint64_t seed, Index step);

  /// These count the graphs captured and the steps replayed so far.
  Index captures() const;
  Index replays() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace whorl::nn
