// Inputs for the graders, and results as numbers.
#pragma once

#include <whorl/core/tensor.h>

#include <vector>

namespace whorl::labs {

/// Returns a CPU tensor of random values from -1 to 1.
Tensor noise(const Shape& shape, std::uint64_t seed, DType dtype = DType::float32);

/// Returns the values as doubles, without the rounding of `Tensor::values`.
std::vector<double> exact_values(const Tensor& tensor);

/// Returns a placeholder for an operand that is present but has no memory yet.
View described(const Shape& shape, DType dtype = DType::float32);

}  // namespace whorl::labs
