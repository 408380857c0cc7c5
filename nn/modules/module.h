// Module, the base class of layers and models, and Sequential.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/nn/modules/parameters.h>
#include <whorl/nn/modules/precision.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace whorl::dist {
class Communicator;
}

namespace whorl::nn {

struct InitOptions {
  Precision precision = Precision::fp32;
  std::uint64_t seed = 0;
};

/// A layer or a model. Its constructor declares variables and parts (submodules), and `initialize` then allocates them
/// on a device. Declare them in the order of their use, so that summing gradients can overlap the backward pass.
class Module {
 public:
  Module() = default;
  Module(Module&&) = default;
  virtual ~Module() = default;

  /// A module with other inputs derives from `ModuleOf`. One that only a loss calls may leave this out.
  virtual Tensor forward(const Tensor& x);
  /// Calls `forward`, and attributes its kernels to this module in a profile.
  Tensor operator()(const Tensor& x);

  /// Allocates the variables, and returns the learned ones for an optimiser. The starting values depend only on the
  /// seed and the variables' names, so all ranks and devices begin alike.
  Parameters initialize(Device device, const InitOptions& options = {});

  /// Returns the variables of this module and of all its parts, with PyTorch's dotted names.
  std::vector<std::pair<std::string, Variable*>> variables() const;

  /// Chooses whether dropout acts and batch norm uses each batch's statistics, which is the default.
  void set_training(bool training);

  /// Stops or resumes the learning of this module's weights, once it is initialised. Gradients still flow through it.
  void freeze(bool frozen = true);

  /// Makes batch norm take its statistics over these ranks, as SyncBatchNorm does. With null, each rank uses its own.
  void share_statistics(const std::shared_ptr<dist::Communicator>& communicator);

  /// Turns on activation checkpointing: the forward pass keeps only a few activations, and backward recomputes the
  /// rest.
  void set_recomputing(bool recomputing);

  /// Returns the precision that the module now computes in, which is never `automatic`.
  Precision precision() const { return precision_; }

  // For Whorl's own use:

  /// Returns the seed that the module was initialised with.
  std::uint64_t seed() const { return seed_; }
  /// Whether the module was initialised with `Precision::automatic`.
  bool has_automatic_precision() const { return has_automatic_precision_; }
  /// Changes the precision of later calls. A CUDA graph keeps the precision that it was captured in.
  void set_precision(Precision precision);

 protected:
  /// Registers a parameter or a buffer. The reference stays valid when the module is moved.
  Variable& declare(std::string name, const Variable& variable);

  /// Registers a submodule. The reference stays valid when the module is moved.
  template <std::derived_from<Module> Part>
  Part& add_part(std::string name, Part part) {
    return add_part(std::move(name), std::make_unique<Part>(std::move(part)));
  }
  template <std::derived_from<Module> Part>
  Part& add_part(std::string name, std::unique_ptr<Part> part) {
    Part& reference = *part;
    parts_.emplace_back(std::move(name), std::move(part));
    return reference;
  }

  /// Returns `work()`, and attributes its kernels to this module in a profile.
  Tensor in_own_layer(const std::function<Tensor()>& work) const;

  using Step = std::function<Tensor(const Tensor&)>;
  /// Applies the steps in order. While recomputing, only about sqrt(n) of the n results are kept, and the backward
  /// pass calls copies of the steps.
  Tensor run_steps(std::span<const Step> steps, Tensor x) const;

  /// Returns the module's dotted name, which is empty until the model is initialised.
  const std::string& name() const { return name_; }
  bool training() const { return training_; }
  bool recomputing() const { return recomputing_; }
  const std::shared_ptr<dist::Communicator>& statistics_communicator() const { return communicator_; }

 private:
  void set_name(const std::string& name);

  std::vector<std::pair<std::string, std::unique_ptr<Variable>>> variables_;
  std::vector<std::pair<std::string, std::unique_ptr<Module>>> parts_;
  std::string name_;
  std::uint64_t seed_ = 0;
  Precision precision_ = Precision::fp32;
  bool has_automatic_precision_ = false;
  bool training_ = true;
  bool recomputing_ = false;
  std::shared_ptr<dist::Communicator> communicator_;
};

/// A module that takes several inputs: `class Film : public ModuleOf<Tensor, Tensor>`.
template <class... Inputs>
class ModuleOf : public Module {
 public:
  virtual Tensor forward(const Inputs&... inputs) = 0;
  Tensor operator()(const Inputs&... inputs) {
    return in_own_layer([&] { return forward(inputs...); });
  }

 protected:
  using Module::forward;
};

/// Applies modules and functions of a tensor in order: `Sequential{Conv(...), nn::silu, Conv(...)}`.
/// Its parts are named by position.
class Sequential : public Module {
 public:
  template <class... Steps>
  explicit Sequential(Steps... steps) {
    (append(std::move(steps)), ...);
  }

  template <std::invocable<const Tensor&> Function>
  void append(Function step) {
    if constexpr (std::derived_from<Function, Module>) {
      steps_.emplace_back(std::ref(add_part(std::to_string(steps_.size()), std::move(step))));
    } else {
      steps_.emplace_back(std::move(step));
    }
  }

  Tensor forward(const Tensor& x) override { return run_steps(steps_, x); }

 private:
  std::vector<Step> steps_;
};

}  // namespace whorl::nn
