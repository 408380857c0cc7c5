// The cases of make_expected.py, and what PyTorch made of them.
#pragma once

#include <whorl/io/support/safetensors.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace whorl::test {

/// Values from -1 to 1.
std::vector<double> pattern(std::uint64_t stream, Index count);

/// Eight samples of this shape, (C, space...), as a file that needs no flags.
void write_pattern_samples(const std::filesystem::path& file, std::vector<Index> sample_shape);

/// The same tensors, with the values that PyTorch started from.
io::TensorFile with_pattern_weights(io::TensorFile weights);

/// The losses and the whole update within 1e-3, and each tensor's within 1e-2 of itself plus 1e-6 of the whole.
void expect_pytorchs_training(const std::string& name, std::span<const float> losses, const io::TensorFile& before,
                              const io::TensorFile& after);

float expected_number(const std::string& name);

/// `output` is in PyTorch's order.
void expect_pytorchs_inference(const std::string& name, std::span<const float> output);

}  // namespace whorl::test
