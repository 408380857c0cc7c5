#pragma once

#include <whorl/dist/parallel/reducer.h>
#include <whorl/io/loading/batch.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/modules/module.h>
#include <whorl/nn/optim/optimizer.h>
#include <whorl/nn/train/captured_step.h>

#include <functional>

namespace whorl::nn {

/// Gives this rank's share of the global batch's loss.
using LossFunction = std::function<Tensor(Module& model, const io::Batch& batch)>;

namespace detail {
struct DefaultLoss {
  Tensor operator()(Module& model, const io::Batch& batch) const { return mse(model(batch.input), batch); }
};
}  // namespace detail

struct StepOptions {
  LossFunction loss = detail::DefaultLoss();
  dist::SumOptions reduce;
  Index micro_batch = 0;  ///< The most samples that a rank takes in one pass; 0 for all. Batch norm measures each pass.
  int split_domain = 1;   ///< So many neighbouring ranks share each sample. See `Sharing`.
  bool recompute = false;
  bool shard_optimizer = false;
  bool global_statistics = true;  ///< Batch norm measures all ranks' samples together.
  bool capture = true;  ///< As a CUDA graph. Turn it off for a loss that depends on the host, as on a step count.
  /// On a GPU, the loss gets a masked batch's `global_values` as `Batch::count` instead, so that one graph serves all
  /// counts. Turn it on for a loss that leaves the division to `mse`, `huber` or `FlowLoss`. The default loss needs
  /// none.
  bool count_on_device = false;
};

/// What a rank's loader must read, where `split_domain` ranks share each sample.
struct Sharing {
  Sharing(const dist::Group& group, int split_domain);

  Shard shard;  ///< Of the samples.
  Shard part;   ///< Of each of them.
};

/// Forward, backward, the sum over ranks and the update. On a GPU it only enqueues work.
class TrainingStep {
 public:
  TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options = {});
  ~TrainingStep();
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;

  /// Returns this rank's share of the loss, which is valid until the next step.
  Tensor operator()(const io::Batch& batch) { return captured_(with_count_on_device(batch)); }

  /// The same share, without learning and with the running statistics.
  Tensor evaluate(const io::Batch& batch);

  void dry_run(const io::Batch& batch) { captured_.dry_run(with_count_on_device(batch)); }
  Index captures() const { return captured_.captures(); }
  Index replays() const { return captured_.replays(); }

 private:
  io::Batch with_count_on_device(io::Batch batch) const;
  Tensor enqueue(const io::Batch& batch);
  int passes_for(const io::Batch& batch) const;
  /// The passes of all ranks that have samples of their own.
  Index pieces_of(const io::Batch& batch) const;
  /// Adds up what `work` returns for each micro-batch. It is told which is the last.
  Tensor in_passes(const io::Batch& batch, const std::function<Tensor(const io::Batch&, bool)>& work) const;
  std::shared_ptr<const Partition> partition_of(const io::Batch& batch) const;
  Module& model_;
  Optimizer& optimizer_;
  StepOptions options_;
  Sharing sharing_;
  dist::Reducer reducer_;
  std::shared_ptr<dist::Communicator> statistics_;
  std::shared_ptr<dist::Communicator> halos_;
  Tensor count_;
  CapturedStep captured_;
};

}  // namespace whorl::nn
