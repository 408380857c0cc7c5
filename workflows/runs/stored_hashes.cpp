#include <fmt/format.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/runs/stored_hashes.h>

namespace whorl::workflows {
namespace {

template <class Hash>
std::string weights_hashed_by(const std::string& file) {
  Hash hash;
  for (const auto& [name, tensor] : io::read_safetensors(file).tensors) hash.add(tensor.values);
  return fmt::format("{:016x}", hash.value());
}

}  // namespace

std::string hash_of_weights(const std::string& file) { return weights_hashed_by<io::Checksum>(file); }

void update_hashes(std::map<std::string, std::string>& earlier, const io::Dataset& training, const std::string& init) {
  const auto data = earlier.find("data_fingerprint");
  if (data != earlier.end() && data->second != "stream" && training.has_fingerprint(data->second))
    data->second = training.fingerprint();
  const auto weights = earlier.find("init_fingerprint");
  if (weights != earlier.end() && !init.empty() && weights->second == weights_hashed_by<io::Hash>(init))
    weights->second = hash_of_weights(init);
}

}  // namespace whorl::workflows
