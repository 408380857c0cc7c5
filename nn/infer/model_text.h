// Converting a model's metadata to and from JSON.
#pragma once

#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

/// These return JSON with every digit of each number, because the texts are compared to tell runs apart.
std::string to_text(const io::Normalization& normalization);
std::string to_text(const Architecture& architecture);
Architecture architecture_from_text(const std::string& text);
io::Normalization normalization_from_text(const std::string& text);

/// Rebuilds a model from its `TrainedModel::metadata`. The network has no weights yet. `source` names the file in
/// errors.
TrainedModel model_from_metadata(const std::map<std::string, std::string>& metadata, const std::string& source);

}  // namespace whorl::nn
