#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/loading/batch.h>

#include <functional>
#include <memory>

namespace whorl::nn {

/// Runs a step as one CUDA graph, sums between ranks included. A new shape of batch is dry-run, which tunes its
/// kernels, and run as usual; the next is captured; later ones are replayed. All ranks must call it alike.
///
/// A replay repeats the same kernels with the same arguments, so whatever changes from step to step must live on the
/// device. The step is simply called on the CPU, where ranks share a GPU, under a Profile, and if it waits for
/// the device or keeps a tensor that it made.
class CapturedStep {
 public:
  using Step = std::function<Tensor(const io::Batch&)>;

  CapturedStep(Device device, const dist::Group& group, Step step, bool may_capture = true);
  ~CapturedStep();

  /// On a GPU, the result is valid until the next call.
  Tensor operator()(const io::Batch& batch);

  /// Takes a step's memory and chooses its kernels, but changes nothing. If one rank fails, all do.
  void dry_run(const io::Batch& batch);

  Index captures() const;
  Index replays() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace whorl::nn
