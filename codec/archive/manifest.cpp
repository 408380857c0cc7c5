#include <libdeflate.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/format_version.h>

#include <bit>
#include <nlohmann/json.hpp>
#include <numeric>

namespace whorl::codec {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Attachment, bytes, checksum)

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
  const BlockGrid& grid = manifest.grid;
  auto blocks = static_cast<double>(grid.group_starts.size() - 1);
  auto cells = static_cast<double>(manifest.channels);
  for (int axis = 0; axis < 3; ++axis) {
    if (!is_size(grid.field[axis]) || !is_size(grid.block[axis])) return false;
    blocks *= static_cast<double>(divide_up(grid.field[axis], grid.block[axis]));
    cells *= static_cast<double>(grid.block[axis]);
  }
  for (const Index bytes : manifest.block_bytes) {
    if (!is_size(bytes) || bytes > bytes_before) return false;
    bytes_before -= bytes;
  }
  for (const auto& [name, attachment] : manifest.attachments) {
    if (attachment.bytes < 0 || attachment.bytes > bytes_before) return false;
    bytes_before -= attachment.bytes;
  }
  return manifest.field_type <= io::FieldType::extended && blocks > 0 && manifest.channels > 0 &&
         (manifest.target.bounds.empty() || std::ssize(manifest.target.bounds) == manifest.channels) &&
         blocks == static_cast<double>(manifest.block_bytes.size()) && cells < 0x1p40 &&
         bytes_before == manifest.model_bytes && std::ranges::all_of(manifest.target.bounds, is_bound) &&
         std::ranges::all_of(manifest.latent_bounds, is_bound);
}

/// The manifest of version 3 is a list, since the keys of a map would weigh on a small archive.
nlohmann::json to_list(const Manifest& manifest) {
  const BlockGrid& grid = manifest.grid;
  std::vector<Index> frames(grid.group_starts.size());
  std::adjacent_difference(grid.group_starts.begin(), grid.group_starts.end(), frames.begin());
  frames.erase(frames.begin());
  nlohmann::json attachments = nlohmann::json::object();
  for (const auto& [name, attachment] : manifest.attachments)
    attachments[name] = {attachment.bytes, attachment.checksum};
  return nlohmann::json::array(
      {manifest.version, manifest.model, grid.field, grid.block, frames, manifest.channels, manifest.target.bounds,
       manifest.target.vrmse, manifest.block_bytes, manifest.model_bytes, attachments,
       nlohmann::json::parse(manifest.types.to_text()), manifest.field_type,
       each_axis([&](int axis) { return to_differences(manifest.coordinates[axis]); }), manifest.notes});
}

io::Coordinates coordinates_from(const nlohmann::json& stored) {
  return each_axis([&](int axis) { return from_differences(stored.at(axis)); });
}

void from_list(const nlohmann::json& list, const std::string& source, Manifest& manifest) {
  std::size_t place = 1;
  const auto next = [&]() -> const nlohmann::json& { return list.at(place++); };
  BlockGrid& grid = manifest.grid;
  next().get_to(manifest.model);
  next().get_to(grid.field);
  next().get_to(grid.block);
  for (const Index frames : next().get<std::vector<Index>>()) {
    require(frames > 0 && frames < 1 << 16, "{} is damaged: a block has {} frames.", source, frames);
    grid.group_starts.push_back(grid.samples() + frames);
  }
  next().get_to(manifest.channels);
  next().get_to(manifest.target.bounds);
  next().get_to(manifest.target.vrmse);
  next().get_to(manifest.block_bytes);
  next().get_to(manifest.model_bytes);
  for (const auto& [name, entry] : next().items())
    manifest.attachments[name] = {.bytes = entry.at(0), .checksum = entry.at(1)};
  manifest.types = io::StoredTypes::from_text(next().dump(), manifest.channels, source);
  next().get_to(manifest.field_type);
  manifest.coordinates = coordinates_from(next());
  next().get_to(manifest.notes);
}

/// In versions 1 and 2, each sample has its own blocks.
void from_map(const nlohmann::json& map, const std::string& source, Manifest& manifest) {
  map.at("field").get_to(manifest.grid.field);
  map.at("block").get_to(manifest.grid.block);
  map.at("bounds").get_to(manifest.target.bounds);
  map.at("latent_bounds").get_to(manifest.latent_bounds);
  map.at("block_bytes").get_to(manifest.block_bytes);
  map.at("model_bytes").get_to(manifest.model_bytes);
  map.at("notes").get_to(manifest.notes);
  map.at("model").get_to(manifest.model);
  manifest.channels = std::ssize(manifest.target.bounds);
  manifest.coordinates = coordinates_from(map.at("coordinates"));
  const Index samples = map.at("samples");
  require(samples > 0 && samples <= std::ssize(manifest.block_bytes), "{} is damaged: it has {} samples.", source,
          samples);
  for (Index sample = 1; sample <= samples; ++sample) manifest.grid.group_starts.push_back(sample);
  if (manifest.version == 1) {
    manifest.types.add(0, std::vector<io::StoredType>(manifest.channels));
    return;
  }
  map.at("attachments").get_to(manifest.attachments);
  manifest.types = io::StoredTypes::from_text(map.at("types").dump(), manifest.channels, source);
  map.at("field_type").get_to(manifest.field_type);
}

}  // namespace

std::string to_trailer(const Manifest& manifest) {
  std::string bytes;
  nlohmann::json::to_cbor(to_list(manifest), bytes);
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
    manifest.version = stored.is_array() ? stored.at(0) : stored.at("version");
    require(manifest.version <= io::detail::coded_format_version,
            "{} has format version {}, but this Whorl reads only up to {}. Update Whorl.", source, manifest.version,
            io::detail::coded_format_version);
    (manifest.version > 2 ? from_list : from_map)(stored, source, manifest);
  } catch (const nlohmann::json::exception&) {
    require_whole(false);
  }
  require_whole(fits(manifest, start));
  return manifest;
}

}  // namespace whorl::codec
