// One step of training on all ranks, for a loop of your own or for `fit`.
#pragma once

#include <whorl/dist/parallel/reducer.h>
#include <whorl/io/loading/batch.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/modules/module.h>
#include <whorl/nn/optim/optimizer.h>
#include <whorl/nn/train/captured_step.h>

#include <functional>

namespace whorl::nn {

/// Returns this rank's share of the global batch's loss.
using LossFunction = std::function<Loss(Module& model, const io::Batch& batch)>;

namespace detail {
struct DefaultLoss {
  Tensor operator()(Module& model, const io::Batch& batch) const { return mse(model(batch.input), batch); }
};
}  // namespace detail

struct StepOptions {
  LossFunction loss = detail::DefaultLoss();
  dist::SumOptions reduce;
  /// The most samples that a rank takes in one pass, or 0 for all. Gradients accumulate over the passes, but batch
  /// norm takes its statistics in each.
  Index micro_batch = 0;
  int split_domain = 1;           ///< Splits each sample in space between so many neighbouring ranks. See `Sharing`.
  bool recompute = false;         ///< Turns on activation checkpointing.
  bool shard_optimizer = false;   ///< Splits the optimiser's state between the ranks.
  bool global_statistics = true;  ///< Batch norm takes its statistics over all ranks.
  /// Runs the step as a CUDA graph.
  bool capture = true;
  /// On a GPU, moves a masked batch's `global_values` to `Batch::count`, so that one graph serves all masks. Turn it on
  /// for a loss that leaves the division to `mse`, `huber` or `FlowLoss`. It is always on for the default loss.
  bool count_on_device = false;
  /// Checks before each replay that the step would still do the same. See `CapturedStep`.
  bool check_replays = true;
};

/// An optimiser, and the loss that it lowers. Those without a loss share one pass through `StepOptions::loss`.
struct Objective {
  Optimizer& optimizer;
  LossFunction loss;
};

/// What this rank's loader must read when each sample is split between `split_domain` ranks.
struct Sharing {
  Sharing(const dist::Group& group, int split_domain);

  Shard shard;  ///< Which of a batch's samples this rank works on.
  Shard part;   ///< Which part of each of those samples it holds.
};

/// Runs the forward and backward passes, sums the gradients over the ranks, and updates the weights. On a GPU it only
/// enqueues work.
class TrainingStep {
 public:
  TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options = {});
  /// Takes each objective in turn, with the other optimisers' weights frozen. The first one's loss is the step's.
  TrainingStep(Module& model, const std::vector<Objective>& objectives, const dist::Group& group,
               StepOptions options = {});
  ~TrainingStep();
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;

  /// Returns this rank's share of the loss, which is valid until the next step.
  Tensor operator()(const io::Batch& batch);
  /// Returns this rank's shares of the latest step's named terms. Waits for the device.
  std::vector<std::pair<std::string, double>> terms() const;

  /// Returns this rank's share of the loss without learning. Batch norm uses its running statistics.
  Tensor evaluate(const io::Batch& batch);

  // These are as in `CapturedStep`.
  void dry_run(const io::Batch& batch) { captured_.dry_run(with_count_on_device(batch)); }
  Index captures() const { return captured_.captures(); }
  Index replays() const { return captured_.replays(); }

 private:
  struct Phase;
  /// Returns the single values to add up. Its last argument is true for the last micro-batch.
  using PassWork = std::function<std::vector<Tensor>(const io::Batch&, const std::shared_ptr<const BatchPart>&, bool)>;

  io::Batch with_count_on_device(io::Batch batch) const;
  /// These return the loss, followed by its terms.
  Tensor enqueue(const io::Batch& batch);
  Tensor enqueue(Phase& phase, const io::Batch& batch);
  int passes_for(const io::Batch& batch) const;
  /// Returns the number of micro-batches, on all ranks together, that have samples of their own.
  Index micro_batches_of(const io::Batch& batch) const;
  /// Adds up what `work` returns for each micro-batch.
  Tensor in_passes(const io::Batch& batch, const PassWork& work) const;
  std::shared_ptr<const Partition> partition_of(const io::Batch& batch) const;
  /// Returns null if these samples are the whole global batch.
  std::shared_ptr<const BatchPart> part_of(const io::Batch& batch, Range samples) const;

  Module& model_;
  StepOptions options_;
  Device device_;
  Shard rank_;
  Sharing sharing_;
  std::vector<Optimizer*> optimizers_;
  std::vector<Phase> phases_;
  std::vector<std::string> term_names_;
  Tensor latest_;  // the loss and its terms, if it has any
  std::shared_ptr<dist::Communicator> all_ranks_;
  std::shared_ptr<dist::Communicator> halos_;
  Tensor count_;
  CapturedStep captured_;
};

}  // namespace whorl::nn
