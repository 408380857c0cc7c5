#pragma once

#include <whorl/dist/reducer.h>
#include <whorl/io/batch.h>
#include <whorl/nn/captured_step.h>
#include <whorl/nn/loss.h>
#include <whorl/nn/module.h>
#include <whorl/nn/optimizer.h>

#include <functional>

namespace whorl::nn {

/// Gives this rank's share of the global batch's loss.
using LossFunction = std::function<Tensor(Module& model, const io::Batch& batch)>;

struct StepOptions {
  LossFunction loss = [](Module& model, const io::Batch& batch) { return mse(model(batch.input), batch); };
  dist::Algorithm reduce = dist::Algorithm::automatic;
  bool global_statistics = true;  ///< Batch norm measures all ranks' samples together.
  bool capture = true;  ///< As a CUDA graph. Turn it off for a loss that depends on the host, as on a step count.
};

/// Forward, backward, the sum over ranks and the update. On a GPU it only enqueues work.
class TrainingStep {
 public:
  TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options = {});
  ~TrainingStep();
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;

  /// Returns this rank's share of the loss, which is valid until the next step.
  Tensor operator()(const io::Batch& batch) { return captured_(batch); }

  void rehearse(const io::Batch& batch) { captured_.rehearse(batch); }
  Index replays() const { return captured_.replays(); }

 private:
  Tensor enqueue(const io::Batch& batch);
  Module& model_;
  Optimizer& optimizer_;
  LossFunction loss_;
  dist::Reducer reducer_;
  std::shared_ptr<dist::Communicator> statistics_;
  CapturedStep captured_;  // last, since NCCL cannot end while a graph holds its operations
};

}  // namespace whorl::nn
