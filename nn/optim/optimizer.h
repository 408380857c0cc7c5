// The base class of the optimisers. A new optimiser derives from it and overrides `update`, as adam.cpp does.
#pragma once

#include <whorl/dist/parallel/reducer.h>
#include <whorl/nn/modules/parameters.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl::nn {

/// A number that an optimiser adds to a run's logs.
struct Metric {
  std::string name;
  std::string layer;            ///< Empty for a metric of the whole model.
  std::optional<double> value;  ///< Absent while the metric is undefined.
};

/// Weights with a learning rate or a weight decay of their own. A weight belongs to the first group that matches it.
struct ParameterGroup {
  std::string names;        ///< A glob for their dotted names, such as "encoder.*" or "*.bias".
  std::optional<float> lr;  ///< A schedule scales it as it does the optimiser's own.
  std::optional<float> weight_decay;
};

/// Updates all parameters at once, apart from frozen ones. The learning rate and the step count live on the device, so
/// that a step can be replayed as a CUDA graph.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Clips the gradients and updates the parameters. The next backward pass overwrites the gradients.
  void step();

  /// Returns the learning rate from the optimiser's options, which a schedule scales.
  float base_rate() const { return base_rate_; }
  void set_learning_rate(float rate);

  const Parameters& parameters() const { return parameters_; }

  /// Returns the numbers to log for the latest step, which was taken with this learning rate. May wait for the device.
  virtual std::vector<Metric> metrics(double /*learning_rate*/) const { return {}; }

  // The state that a checkpoint holds:

  /// Returns a copy on the host of each buffer that has a value for every parameter, such as Adam's moments. All ranks
  /// of a sharded optimiser must call this together. A rank that passes `wanted = false` sends its shard and gets none.
  std::map<std::string, Tensor> state(bool wanted = true) const;
  void set_state(const std::map<std::string, Tensor>& state);
  /// Returns any other state by name, the same on all ranks. A checkpoint is loaded into these tensors in place.
  virtual std::map<std::string, Tensor> extra_state() const { return {}; }
  void set_steps_taken(Index steps);
  /// For Whorl's own use: `TrainingStep` counts its steps here too, since the count on the device would need a wait.
  Index steps_taken() const { return steps_taken_; }
  void count_step() { ++steps_taken_; }

  /// Splits the state over the ranks, as ZeRO does: this rank then keeps and updates only its `dist::aligned_part`,
  /// and needs only that part's gradients. All ranks must take their steps together. For Whorl's own use.
  void shard(std::shared_ptr<dist::Communicator> ranks);

  // `TrainingStep` calls these hooks, for an optimiser that observes gradients before they are summed. A step may be
  // captured as a CUDA graph, so the last three hooks may only enqueue work.

  /// Called on all ranks of the group when a `TrainingStep` is made.
  virtual void on_attach(const dist::Group& /*group*/) {}
  /// Called when the `TrainingStep` is destroyed.
  virtual void on_detach() {}
  /// Called as a step starts. Both counts are over all ranks, and only micro-batches with samples of their own count.
  virtual void on_step_begin(Index /*samples*/, Index /*micro_batches*/) {}
  /// Called before each of this rank's micro-batches, whose backward passes accumulate into the gradients.
  virtual void on_micro_batch(Index /*samples*/) {}
  /// Called for each bucket of the flat gradients, once this rank has finished it and before it is summed over ranks.
  virtual void on_bucket_ready(const Tensor& /*bucket*/) {}

 protected:
  /// A slice of the flat buffers that this rank updates. It is all of them, unless the optimiser is sharded, has groups
  /// or meets frozen weights.
  struct Slice {
    Index first;  ///< The slice's offset in the flat buffers.
    View weights;
    View rounded;  ///< The weights' bfloat16 copy, if `update` must write one.
    View gradients;
    View learning_rate;
    View step;                          ///< The step's number, counted from 1.
    std::optional<float> weight_decay;  ///< Set if the slice's group has its own.
  };

  /// `clip` is the largest norm that all gradients together may have, or 0 for no limit.
  Optimizer(Parameters parameters, float rate, float clip, std::vector<ParameterGroup> groups = {});

  /// Declares a buffer with a value for every parameter, zero at first. Call it from the constructor.
  void add_buffer(const std::string& name) { state_[name] = {}; }
  /// Returns the part of a buffer that goes with the slice at hand.
  Tensor buffer(const std::string& name) const {
    return state_.at(name).alias({.w = at_hand_.count}, at_hand_.first - range_.first);
  }

  const dist::FlatGradients& gradients() const { return gradients_; }
  bool is_sharded() const { return ranks_ != nullptr; }
  /// Sums `values` in place over the ranks, if the optimiser is sharded.
  void sum_over_shards(const Tensor& values) const;

  /// Called in each step with the gradients summed over ranks, before they are clipped.
  virtual void before_clipping(const Slice& /*slice*/) {}
  /// Enqueues the update of a slice's weights. It may overwrite the gradients.
  virtual void update(const Slice& slice) = 0;

 private:
  Tensor slice_of(const Tensor& flat) const { return flat.alias({.w = range_.count}, range_.first); }
  /// Makes the overlap of `values` with this rank's range the slice at hand. The last group is that of all others.
  Slice take_slice(Range values, std::size_t group);
  void update_by_groups();

  Parameters parameters_;
  dist::FlatGradients gradients_;
  float base_rate_;
  float clip_;
  std::vector<ParameterGroup> groups_;
  std::vector<std::size_t> group_of_;   // for each entry
  std::vector<Tensor> learning_rates_;  // for each group
  Index steps_taken_ = 0;
  Tensor step_;
  std::map<std::string, Tensor> state_;  // allocated in the first step, when the size of the slice is known
  Range range_;                          // this rank's slice
  Range at_hand_;
  std::shared_ptr<dist::Communicator> ranks_;  // null unless the optimiser is sharded
};

}  // namespace whorl::nn
