#pragma once

#include <whorl/nn/parameters.h>

#include <map>
#include <string>

namespace whorl::nn {

/// Updates all parameters in one launch. The learning rate and the step count live on the device.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Clips the gradients, updates the parameters, and lets the next backward pass start afresh.
  void step();

  /// The rate that it was made with, which a schedule scales.
  float base_rate() const { return base_rate_; }
  void set_learning_rate(float rate);

  const Parameters& parameters() const { return parameters_; }

  /// What it keeps for each parameter, as flat buffers. With the step count, that is all its state.
  const std::map<std::string, Tensor>& state() const { return state_; }
  void set_steps_taken(Index steps);

 protected:
  Optimizer(Parameters parameters, float rate, float clip);

  /// A new buffer of zeros in `state()`.
  Tensor keep(const std::string& name);

 private:
  virtual void update(const Tensor& gradients, const Tensor& learning_rate, const Tensor& step) = 0;

  Parameters parameters_;
  dist::FlatGradients gradients_;
  float base_rate_;
  float clip_;
  Tensor learning_rate_;
  Tensor step_;
  std::map<std::string, Tensor> state_;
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

 private:
  void update(const Tensor& gradients, const Tensor& learning_rate, const Tensor& step) override;

  SgdOptions options_;
  Tensor velocity_;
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
  void update(const Tensor& gradients, const Tensor& learning_rate, const Tensor& step) override;

  AdamOptions options_;
  Tensor mean_;
  Tensor mean_square_;
};

}  // namespace whorl::nn
