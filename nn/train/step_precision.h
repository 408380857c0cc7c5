// The precision of `fit`'s steps. For `Precision::automatic` that is bf16 until its rounding shows in the loss, and
// fp32 from then on. Between steps such a model is always in fp32, so validation means the same throughout.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/modules/module.h>

#include <functional>

namespace whorl::nn {

/// All ranks must use it alike.
class StepPrecision {
 public:
  /// Puts a model in a precision for a scope.
  class Scope {
   public:
    Scope(Module& model, Precision precision) : model_(model), outer_(model.precision()) {
      model.set_precision(precision);
    }
    ~Scope() { model_.set_precision(outer_); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Module& model_;
    Precision outer_;
  };

  /// The share of the loss by which bf16 may change it. For a squared error, that is half as much of the VRMSE.
  static constexpr double tolerance = 0.02;

  StepPrecision(Module& model, Device device, const dist::Group& group);

  Precision current() const { return current_; }
  /// The model is in the steps' precision while the result lives.
  Scope apply() const { return {model_, current_}; }

  /// Whether the steps are in bf16 and may yet change to fp32.
  bool is_provisional() const { return is_provisional_; }
  /// Ends the checks, for good.
  void settle_on(Precision precision);

  /// Whether the rounding is to be measured before this step, counted from 1.
  bool is_check_due(Index step) const;
  /// The share by which bf16 changes `loss`, a function of the model that gives all ranks the same number.
  double rounding_in(const std::function<double()>& loss) const;

 private:
  Module& model_;
  bool is_provisional_;
  Precision current_;
};

}  // namespace whorl::nn
