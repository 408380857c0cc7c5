#include <libdeflate.h>
#include <whorl/codec/archive/block_grid.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/format_version.h>

#include <bit>
#include <nlohmann/json.hpp>
#include <numeric>

namespace whorl::codec {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Attachment, bytes, checksum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, version, model, samples, field, block, bounds, latent_bounds, block_bytes,
                                   model_bytes, notes)

namespace {

constexpr int length_bytes = 8;

// Evenly spaced doubles have nearly evenly spaced bits, so the second differences of those are small.
std::vector<Index> to_differences(const std::vector<double>& line) {
  std::vector<std::uint64_t> bits(line.size());
  std::ranges::transform(line, bits.begin(), [](double value) { return std::bit_cast<std::uint64_t>(value); });
  for (int pass = 0; pass < 2; ++pass) std::adjacent_difference(bits.begin(), bits.end(), bits.begin());
  return {bits.begin(), bits.end()};
}

std::vector<double> from_differences(const std::vector<Index>& differences) {
  std::vector<std::uint64_t> bits(differences.begin(), differences.end());
  for (int pass = 0; pass < 2; ++pass) std::partial_sum(bits.begin(), bits.end(), bits.begin());
  std::vector<double> line(bits.size());
  std::ranges::transform(bits, line.begin(), [](std::uint64_t value) { return std::bit_cast<double>(value); });
  return line;
}

/// Returns the bytes deflated, preceded by their original length.
std::string deflated(const std::string& bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(6), libdeflate_free_compressor);
  std::string packed(libdeflate_deflate_compress_bound(compressor.get(), bytes.size()), '\0');
  packed.resize(
      libdeflate_deflate_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return to_little_endian(bytes.size(), length_bytes) + packed;
}

/// Returns the inflated bytes, or an empty string if the input is damaged.
std::string inflated(std::string_view packed) {
  constexpr std::size_t best_ratio = 1032;  // that deflate can reach
  const std::uint64_t length = from_little_endian(packed.substr(0, length_bytes));
  if (packed.size() <= length_bytes || length > best_ratio * packed.size()) return "";
  packed.remove_prefix(length_bytes);
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::string bytes(length, '\0');
  const auto result =
      libdeflate_deflate_decompress(decompressor.get(), packed.data(), packed.size(), bytes.data(), length, nullptr);
  return result == LIBDEFLATE_SUCCESS ? bytes : "";
}

bool fits(const Manifest& manifest, Index bytes_before) {
  const auto is_size = [](Index size) { return size > 0 && size < Index{1} << 40; };
  const auto is_bound = [](double bound) { return bound >= 0; };
  auto blocks = static_cast<double>(manifest.samples);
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
  for (const auto& [name, attachment] : manifest.attachments) {
    if (attachment.bytes < 0 || attachment.bytes > bytes_before) return false;
    bytes_before -= attachment.bytes;
  }
  return manifest.field_type <= io::FieldType::extended && blocks > 0 && !manifest.bounds.empty() &&
         blocks == static_cast<double>(manifest.block_bytes.size()) && cells < 0x1p40 &&
         bytes_before == manifest.model_bytes && std::ranges::all_of(manifest.bounds, is_bound) &&
         std::ranges::all_of(manifest.latent_bounds, is_bound);
}

}  // namespace

std::string to_trailer(const Manifest& manifest) {
  std::string bytes;
  nlohmann::json stored = manifest;
  stored["coordinates"] = each_axis([&](int axis) { return to_differences(manifest.coordinates[axis]); });
  stored["attachments"] = manifest.attachments;
  stored["types"] = nlohmann::json::parse(manifest.types.to_text());
  stored["field_type"] = manifest.field_type;
  nlohmann::json::to_cbor(stored, bytes);
  bytes = append_crc32(deflated(bytes));
  return bytes + to_little_endian(bytes.size(), length_bytes);
}

Manifest read_manifest(const io::StoredBytes& stream, const std::string& source) {
  const auto require_whole = [&](bool is_whole) {
    require(is_whole, "{} is damaged: its list of contents cannot be read.", source);
  };
  const Index end = stream.size() - length_bytes;
  require_whole(end > 0);
  const std::uint64_t length = from_little_endian(stream.read(end, length_bytes));
  require_whole(std::cmp_less_equal(length, end));
  const Index start = end - static_cast<Index>(length);
  const std::string bytes = stream.read(start, end - start);
  Manifest manifest;
  try {
    const nlohmann::json stored = nlohmann::json::from_cbor(inflated(verify_crc32(bytes).value_or("")));
    const int version = stored.at("version");
    require(version <= io::detail::format_version,
            "{} has format version {}, but this Whorl reads only up to {}. Update Whorl.", source, version,
            io::detail::format_version);
    manifest = stored;
    manifest.coordinates = each_axis([&](int axis) { return from_differences(stored.at("coordinates").at(axis)); });
    if (version > 1) {
      stored.at("attachments").get_to(manifest.attachments);
      manifest.types = io::StoredTypes::from_text(stored.at("types").dump(), std::ssize(manifest.bounds), source);
      manifest.field_type = stored.at("field_type");
    } else {
      manifest.types.add(0, std::vector<io::StoredType>(manifest.bounds.size()));
    }
  } catch (const nlohmann::json::exception&) {
    require_whole(false);
  }
  require_whole(fits(manifest, start));
  return manifest;
}

}  // namespace whorl::codec
