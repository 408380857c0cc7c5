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
/// A replay repeats the same kernels with the same arguments, so whatever changes from step to step must live on the
/// device. The step always runs eagerly on the CPU, where ranks share a GPU, under a `Profile`, and if it waits for
/// the device or keeps a tensor that it made.
class CapturedStep {
 public:
  using Step = std::function<Tensor(const io::Batch&)>;

  CapturedStep(Device device, const dist::Group& group, Step step, bool may_capture = true);
  ~CapturedStep();

  /// Takes a step. On a GPU, the result is valid until the next call.
  Tensor operator()(const io::Batch& batch);

  /// Allocates a step's memory and chooses its kernels, but computes nothing. If one rank fails, all do.
  void dry_run(const io::Batch& batch);

  /// These count the graphs captured and the steps replayed so far.
  Index captures() const;
  Index replays() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace whorl::nn
