#pragma once

#include <whorl/core/view.h>

namespace whorl::nn {

/// Weights, their gradients, statistics and losses are float32 in all three. The CPU has only the first.
enum class Precision : std::uint8_t {
  fp32,
  tf32,  ///< Convolutions round their float32 operands to ten bits, for the tensor cores.
  bf16,  ///< Fields and their gradients are bfloat16, and convolutions read a rounded copy of the weights.
};

constexpr DType field_type(Precision precision) {
  return precision == Precision::bf16 ? DType::bfloat16 : DType::float32;
}

}  // namespace whorl::nn
