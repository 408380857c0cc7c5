// An exponential moving average of a model's weights.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/nn/optim/optimizer.h>

namespace whorl::nn {

class WeightAverage {
 public:
  /// Averages what the optimisers update. With a decay of 0 it does nothing, and takes no memory.
  WeightAverage(const std::vector<Optimizer*>& optimizers, double decay);

  /// Takes in the weights after a step, counted from 1. As with Adam's moments, the first steps count for more.
  void update(Index step) const;

  /// Exchanges the model's weights and the average.
  void swap() const;
  /// Gives the model the average for a scope.
  class Applied {
   public:
    explicit Applied(const WeightAverage& average) : average_(average) { average_.swap(); }
    ~Applied() { average_.swap(); }
    Applied(const Applied&) = delete;
    Applied& operator=(const Applied&) = delete;

   private:
    const WeightAverage& average_;
  };

  void add_to(io::TensorFile& checkpoint) const;
  /// Takes the average out of a checkpoint. One without it starts the average from its weights.
  void take_from(io::TensorFile& checkpoint, const std::string& source) const;

 private:
  struct Part {
    Parameters parameters;
    Tensor average;
  };

  double decay_;
  std::vector<Part> parts_;
};

}  // namespace whorl::nn
