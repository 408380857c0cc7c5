// The hashes by which a run recognises its data and its starting weights, in either format version.
#pragma once

#include <whorl/io/select/dataset.h>

#include <map>
#include <string>

namespace whorl::workflows {

/// Returns a hash of the values in a safetensors file.
std::string hash_of_weights(const std::string& file);

/// In a checkpoint's metadata, replaces each hash of version 1 that matches these inputs by today's hash of them.
/// `init` may be empty.
void update_hashes(std::map<std::string, std::string>& earlier, const io::Dataset& training, const std::string& init);

}  // namespace whorl::workflows
