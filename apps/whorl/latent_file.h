// What `encode` tells `decode`, as attributes beside /latent.
#pragma once

#include <whorl/io/field_file.h>
#include <whorl/nn/trained_model.h>

#include <map>

namespace whorl::app {

inline constexpr const char* latent_data_set = "latent";

std::map<std::string, std::string> latent_attributes(const nn::TrainedModel& model, const Extent& field_size);

/// The attribute with which `decode` restores the original data sets.
std::map<std::string, std::string> layout_attributes(const std::vector<io::FieldPart>& layout);

struct LatentFile {
  io::Dataset latents;
  Extent field_size;
  std::vector<io::FieldPart> layout;  ///< Empty if the file does not say.
};

/// Refuses latents from another model.
LatentFile open_latents(const std::string& file, const nn::TrainedModel& model);

/// The attribute `channels` of files in physical units.
std::map<std::string, std::string> channel_attributes(const std::vector<std::string>& channels);

}  // namespace whorl::app
