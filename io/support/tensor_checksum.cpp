// The checksum is of the contents and not of the file's bytes, so it holds after another library has rewritten them.
#include <whorl/core/check.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>
#include <whorl/io/support/tensor_checksum.h>

#include <algorithm>
#include <charconv>

namespace whorl::io::detail {
namespace {

using TextEntries = std::map<std::string, std::string>;

constexpr const char* version_key = "whorl_format_version";
constexpr const char* checksum_key = "whorl_checksum";
constexpr const char* version_1_checksum_key = "checksum";
constexpr int usual_version = 2;
constexpr int latest_version = 3;  // Only a model that needs it asks for this one.

TextEntries with_version(TextEntries metadata, int version) {
  metadata[version_key] = std::to_string(version);
  return metadata;
}

std::string checksum_of_contents(const TensorFile& file, TextEntries metadata) {
  metadata.erase(checksum_key);
  Checksum sum;
  sum.add(metadata.size());
  for (const auto& [key, text] : metadata) sum.add(key).add(text);
  for (const auto& [name, tensor] : file.tensors) {
    sum.add(name).add(tensor.shape.size());
    for (const Index size : tensor.shape) sum.add(size);
    sum.add(tensor.values);
  }
  return sum.hex();
}

/// Version 1 gave only its checkpoints a checksum.
std::string version_1_checksum(const TensorFile& file, TextEntries metadata) {
  metadata.erase(version_1_checksum_key);
  Hash hash;
  for (const auto& [key, text] : metadata) {
    hash.add(key);
    hash.add(text);
  }
  for (const auto& [name, tensor] : file.tensors) {
    hash.add(name);
    for (const Index size : tensor.shape) hash.add(size);
    hash.add_quickly(tensor.values);
  }
  return fmt::format("{:016x}", hash.value());
}

/// Returns 0 for a file that gives no version, and -1 for a version that is not a number.
int version_of(const TextEntries& metadata) {
  const auto found = metadata.find(version_key);
  if (found == metadata.end()) return 0;
  const std::string& text = found->second;
  int version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  return version > 0 && std::to_string(version) == text ? version : -1;
}

}  // namespace

TextEntries metadata_with_checksum(const TensorFile& file) {
  TextEntries metadata =
      with_version(file.metadata, std::clamp(version_of(file.metadata), usual_version, latest_version));
  metadata[checksum_key] = checksum_of_contents(file, metadata);
  return metadata;
}

void verify_checksum(TensorFile& file, const std::string& source) {
  TextEntries& metadata = file.metadata;
  const int version = version_of(metadata);
  // Each checksum is computed with its own format's version, so that a damaged number is not taken for a newer format.
  const auto matches_as = [&](int own) {
    return metadata.contains(checksum_key) &&
           metadata.at(checksum_key) == checksum_of_contents(file, with_version(metadata, own));
  };
  const bool is_known = version == usual_version || version == latest_version;
  const bool may_be_version_1 = !metadata.contains(checksum_key);
  const bool has_old_checksum = may_be_version_1 && version != 0 && metadata.contains(version_1_checksum_key);
  const bool matches_old =
      has_old_checksum && metadata.at(version_1_checksum_key) == version_1_checksum(file, with_version(metadata, 1));

  if (version > latest_version && !matches_as(usual_version) && !matches_as(latest_version) && !matches_old) {
    fail<NewerFormat>("{} has format version {}, and this Whorl reads up to version {}. Use a newer Whorl.", source,
                      version, latest_version);
  }
  const bool is_intact = (is_known && matches_as(version)) || (version == 0 && may_be_version_1) ||
                         (version == 1 && may_be_version_1 && has_old_checksum == matches_old);
  require(is_intact,
          "{} is damaged: its checksum is missing or does not match its contents. Copy it again. If you changed it on "
          "purpose, save it without the metadata {} and {}.",
          source, checksum_key, version_key);
  metadata.erase(has_old_checksum ? version_1_checksum_key : checksum_key);
}

}  // namespace whorl::io::detail
