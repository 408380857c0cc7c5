#pragma once

#include <whorl/dist/reducer.h>
#include <whorl/io/batch.h>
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
};

/// Forward, backward, the sum over ranks and the update. On a GPU it only enqueues work.
class TrainingStep {
 public:
  TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options = {});
  ~TrainingStep();
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;

  /// Returns this rank's share of the loss.
  Tensor operator()(const io::Batch& batch);

  /// Takes a step's memory and chooses its kernels, but changes nothing. If one rank fails, all do.
  void rehearse(const io::Batch& batch);

 private:
  Module& model_;
  Optimizer& optimizer_;
  dist::Group group_;
  LossFunction loss_;
  dist::Reducer reducer_;
};

}  // namespace whorl::nn
