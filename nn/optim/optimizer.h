#pragma once

#include <whorl/nn/optim/gradient_noise.h>

#include <map>
#include <string>

namespace whorl::nn {

/// Updates all parameters at once. The learning rate and the step count live on the device.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Clips the gradients, updates the parameters, and lets the next backward pass start afresh.
  void step();

  /// The rate that it was made with, which a schedule scales.
  float base_rate() const { return base_rate_; }
  void set_learning_rate(float rate);

  const Parameters& parameters() const { return parameters_; }

  /// For Whorl's own use: from now on, this rank keeps and updates only its `dist::aligned_part`, and needs only that
  /// part's gradients. All ranks then take their steps, and ask for the state, together.
  void shard(std::shared_ptr<dist::Communicator> ranks);

  /// What it keeps for each parameter, as whole flat buffers on the host. With the step count and `noise`, that is all
  /// its state. A rank that only takes part, for the others' sake, gets none.
  std::map<std::string, Tensor> state(bool wanted = true) const;
  void set_state(const std::map<std::string, Tensor>& state);
  void set_steps_taken(Index steps);

  /// For Whorl's own use: null unless it measures that.
  GradientNoise* noise() const { return noise_.get(); }

 protected:
  /// What this rank updates.
  struct Part {
    Index first;
    View weights;
    View rounded;  ///< For Whorl's own use.
    View gradients;
    View learning_rate;
    View step;
  };

  /// It keeps a buffer of each name, with zeros at first.
  Optimizer(Parameters parameters, float rate, float clip, const std::vector<std::string>& kept);

  /// This rank's part of one.
  const Tensor& kept(const std::string& name) const { return state_.at(name); }
  void sum_over_parts(const Tensor& values) const;
  /// Before clipping, in each step from now on.
  void measure_noise();

 private:
  virtual void update(const Part& part) = 0;
  Tensor part_of(const Tensor& flat) const { return flat.alias({.w = part_.count}, part_.first); }

  Parameters parameters_;
  dist::FlatGradients gradients_;
  float base_rate_;
  float clip_;
  Tensor learning_rate_;
  Tensor step_;
  std::map<std::string, Tensor> state_;  // undefined until the first step, by when it is known how much this rank keeps
  Range part_;
  std::shared_ptr<dist::Communicator> ranks_;  // null unless it is sharded
  std::shared_ptr<GradientNoise> noise_;
};

struct SgdOptions {
  float lr = 0.01F;
  float momentum = 0;
  float weight_decay = 0;
  float clip = 0;  ///< The longest that all gradients together may be; 0 for no limit.
};

class Sgd : public Optimizer {
 public:
  explicit Sgd(const Parameters& parameters, const SgdOptions& options = {});

 protected:
  void descend(const Part& part) const;

 private:
  void update(const Part& part) override { descend(part); }

  SgdOptions options_;
};

/// SGD in which each layer's gradient is scaled by the signal's share of it, which is the step that gains most on
/// average. See `GradientNoise`.
class VarianceSgd : public Sgd {
 public:
  explicit VarianceSgd(const Parameters& parameters, const SgdOptions& options = {});

 private:
  void update(const Part& part) override;
};

struct AdamOptions {
  float lr = 1e-3F;
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  bool decoupled = false;  ///< AdamW: the decay acts on the weights, not through the gradient.
  float clip = 0;
};

class Adam : public Optimizer {
 public:
  explicit Adam(const Parameters& parameters, const AdamOptions& options = {});

 private:
  void update(const Part& part) override;

  AdamOptions options_;
};

struct LambOptions {
  float lr = 0.01F;  ///< The share of its own length by which a tensor moves in a step.
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  float clip = 0;
};

/// Adam, with each tensor's step scaled to the length of its weights (You et al., 2020). Biases and the norms' weights
/// take Adam's step, or those that start at zero would hardly leave it.
class Lamb : public Optimizer {
 public:
  explicit Lamb(const Parameters& parameters, const LambOptions& options = {});

 private:
  void update(const Part& part) override;

  LambOptions options_;
  Tensor tensors_;
};

}  // namespace whorl::nn
