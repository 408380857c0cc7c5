#pragma once

#include <whorl/dist/collectives/communicator.h>
#include <whorl/nn/modules/parameters.h>
#include <whorl/nn/modules/precision.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace whorl::nn {

struct InitOptions {
  Precision precision = Precision::fp32;
  std::uint64_t seed = 0;
};

/// A layer or a model. Its constructor declares variables and parts, best in the order of their use;
/// `initialize` then puts them on a device.
class Module {
 public:
  Module() = default;
  Module(Module&&) = default;
  virtual ~Module() = default;

  virtual Tensor forward(const Tensor& x) = 0;
  Tensor operator()(const Tensor& x);

  /// The starting values depend only on the seed and the names, so all ranks and devices begin alike.
  Parameters initialize(Device device, const InitOptions& options = {});

  /// All variables, with PyTorch's dotted names.
  std::vector<std::pair<std::string, Variable*>> variables() const;

  /// Whether batch norm measures each batch, as at first, or uses its running statistics.
  void set_training(bool training);

  /// Makes batch norm measure the batch of all ranks, or this rank's if null.
  void share_statistics(const std::shared_ptr<dist::Communicator>& communicator);

  /// Trades time for memory: the model keeps only a few of its fields, and backward computes the others again.
  void set_recomputing(bool recomputing);

  /// What it computes in now, which is never `automatic`.
  Precision precision() const { return precision_; }

  // For Whorl's own use:

  /// Whether it was initialised with `Precision::automatic`.
  bool has_automatic_precision() const { return has_automatic_precision_; }
  /// A CUDA graph keeps the precision that it was captured in.
  void set_precision(Precision precision);

 protected:
  /// The references stay valid when the module is moved.
  Variable& declare(std::string name, const Variable& variable);

  template <std::derived_from<Module> Part>
  Part& add_part(std::string name, Part part) {
    auto owned = std::make_unique<Part>(std::move(part));
    Part& reference = *owned;
    parts_.emplace_back(std::move(name), std::move(owned));
    return reference;
  }

  using Step = std::function<Tensor(const Tensor&)>;
  /// One after another. While recomputing, n steps keep about the root of n of their results. They must outlive
  /// backward.
  Tensor run_steps(std::span<const Step> steps, Tensor x) const;

  /// Its dotted name in the model, once that is initialised.
  const std::string& name() const { return name_; }
  bool training() const { return training_; }
  bool recomputing() const { return recomputing_; }
  const std::shared_ptr<dist::Communicator>& statistics_communicator() const { return communicator_; }

 private:
  void set_name(const std::string& name);

  std::vector<std::pair<std::string, std::unique_ptr<Variable>>> variables_;
  std::vector<std::pair<std::string, std::unique_ptr<Module>>> parts_;
  std::string name_;
  Precision precision_ = Precision::fp32;
  bool has_automatic_precision_ = false;
  bool training_ = true;
  bool recomputing_ = false;
  std::shared_ptr<dist::Communicator> communicator_;
};

/// Modules and functions of a tensor, one after another: `Sequential{Conv(...), nn::silu, Conv(...)}`.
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
