// The precisions that a model can compute in, and which devices support them.
#pragma once

#include <whorl/core/device.h>
#include <whorl/core/view.h>

#include <string_view>

namespace whorl::nn {

/// Weights, their gradients, statistics and losses are float32 in every precision.
enum class Precision : std::uint8_t {
  fp32,
  tf32,  ///< Convolutions round their float32 operands to a mantissa of ten bits, for a GPU's tensor cores.
  /// Convolutions round their operands to bfloat16. On a GPU, activations and their gradients are stored in it too.
  bf16,
  /// fp32, except that `fit` takes its steps in bf16 where that is fast, for as long as it costs no accuracy.
  automatic,
};

/// Returns "fp32", "tf32", "bf16" or "auto".
const char* name_of(Precision precision);
/// Returns the precision with one of those names, or throws an InputError.
Precision precision_named(std::string_view name);

/// Whether a model can be initialised in this precision.
bool can_run(Precision precision, Device device);
/// Throws an InputError that says what hardware the precision needs, unless `can_run`.
void require_can_run(Precision precision, Device device);
/// Whether bf16 trains faster than fp32 on the device.
bool has_fast_bf16(Device device);

/// Returns the type of a model's activations, which suits `LoaderOptions::input_type`. On the CPU it is always float32.
inline DType field_type(Precision precision, Device device) {
  return device.is_cuda() && precision == Precision::bf16 ? DType::bfloat16 : DType::float32;
}

}  // namespace whorl::nn
