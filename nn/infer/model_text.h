// A model's metadata, to and from JSON.
#pragma once

#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

/// With every digit, since these tell one run from another.
std::string to_text(const io::Normalization& normalization);
std::string to_text(const Architecture& architecture);
io::Normalization normalization_from_text(const std::string& text);

/// The reverse of `TrainedModel::metadata`: all but the weights. `source` names the file in errors.
TrainedModel described_by(const std::map<std::string, std::string>& metadata, const std::string& source);

}  // namespace whorl::nn
