#include <whorl/codec/block_grid.h>
#include <whorl/codec/checksum.h>
#include <whorl/codec/manifest.h>
#include <whorl/core/check.h>

#include <nlohmann/json.hpp>

namespace whorl::codec {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, version, model, samples, field, block, bounds, latent_bounds, block_bytes,
                                   model_bytes, notes)

namespace {

constexpr int length_bytes = 8;

bool fits(const Manifest& manifest, Index bytes_before) {
  const auto is_size = [](Index size) { return size > 0 && size < Index{1} << 40; };
  const auto is_bound = [](double bound) { return bound >= 0; };
  double blocks = static_cast<double>(manifest.samples);
  double cells = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (!is_size(manifest.field[axis]) || !is_size(manifest.block[axis])) return false;
    blocks *= static_cast<double>(divide_up(manifest.field[axis], manifest.block[axis]));
    cells *= static_cast<double>(manifest.block[axis]);
  }
  for (const Index bytes : manifest.block_bytes) {
    if (!is_size(bytes) || bytes > bytes_before) return false;
    bytes_before -= bytes;
  }
  return blocks > 0 && blocks == static_cast<double>(manifest.block_bytes.size()) && cells < 0x1p40 &&
         bytes_before == manifest.model_bytes && std::ranges::all_of(manifest.bounds, is_bound) &&
         std::ranges::all_of(manifest.latent_bounds, is_bound);
}

}  // namespace

std::string to_trailer(const Manifest& manifest) {
  std::string bytes;
  nlohmann::json::to_cbor(manifest, bytes);
  bytes = sealed(bytes);
  return bytes + bytes_of(bytes.size(), length_bytes);
}

Manifest read_manifest(const io::StoredBytes& stream, const std::string& source) {
  const auto require_whole = [&](bool is_whole) {
    require(is_whole, "{} is damaged: its list of contents cannot be read.", source);
  };
  const Index end = stream.size() - length_bytes;
  require_whole(end > 0);
  const std::uint64_t length = number_in(stream.read(end, length_bytes));
  require_whole(std::cmp_less_equal(length, end));
  const Index start = end - static_cast<Index>(length);
  const std::string bytes = stream.read(start, end - start);
  Manifest manifest;
  try {
    const nlohmann::json stored = nlohmann::json::from_cbor(unsealed(bytes).value_or(""));
    const int version = stored.at("version");
    require(version <= Manifest::present_version,
            "{} has format version {}, but this Whorl reads only up to {}. Update Whorl.", source, version,
            Manifest::present_version);
    manifest = stored;
  } catch (const nlohmann::json::exception&) {
    require_whole(false);
  }
  require_whole(fits(manifest, start));
  return manifest;
}

}  // namespace whorl::codec
