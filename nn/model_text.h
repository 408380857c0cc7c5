// The parts of a model's metadata that tell one run from another.
#pragma once

#include <whorl/nn/network.h>

namespace whorl::nn {

/// As JSON, with every digit.
std::string to_text(const io::Normalization& normalization);
std::string to_text(const Architecture& architecture);
io::Normalization normalization_from_text(const std::string& text);

}  // namespace whorl::nn
