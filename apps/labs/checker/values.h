// Inputs for the graders, and results as numbers.
#pragma once

#include <whorl/core/tensor.h>

#include <vector>

namespace whorl::labs {

/// On the CPU, from -1 to 1.
Tensor noise(const Shape& shape, std::uint64_t seed, DType dtype = DType::float32);

/// Unlike `Tensor::values`, it does not round.
std::vector<double> exact_values(const Tensor& tensor);

/// Stands for an operand that is present, but has no memory yet.
View described(const Shape& shape, DType dtype = DType::float32);

}  // namespace whorl::labs
