#pragma once

#include <whorl/core/device.h>
#include <whorl/core/view.h>

#include <string_view>

namespace whorl::nn {

/// Weights, their gradients, statistics and losses are float32 in all of these.
enum class Precision : std::uint8_t {
  fp32,
  tf32,  ///< Convolutions round their float32 operands to ten bits, for a GPU's tensor cores.
  /// Convolutions round their operands to bfloat16. On a GPU, fields and their gradients are stored so too.
  bf16,
  /// fp32, except that `fit` takes its steps in bf16 where that is fast, for as long as it costs no accuracy.
  automatic,
};

/// "fp32", "tf32", "bf16" or "auto"
const char* name_of(Precision precision);
/// Throws an InputError for any other name.
Precision precision_named(std::string_view name);

/// Whether a model can be initialised in this precision.
bool can_run(Precision precision, Device device);
/// Throws an InputError that says what it needs, if not.
void require_can_run(Precision precision, Device device);
/// Whether bf16 trains faster than fp32 there.
bool has_fast_bf16(Device device);

/// The type of a model's fields on a GPU, which suits `LoaderOptions::input_type`.
constexpr DType field_type(Precision precision) {
  return precision == Precision::bf16 ? DType::bfloat16 : DType::float32;
}

/// The same on any device. The CPU's fields are always float32.
inline DType field_type(Precision precision, Device device) {
  return device.is_cuda() ? field_type(precision) : DType::float32;
}

}  // namespace whorl::nn
