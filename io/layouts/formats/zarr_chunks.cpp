#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/zarr_chunks.h>
#include <whorl/io/support/limits.h>

#include <climits>
#include <cstring>
#include <filesystem>

namespace whorl::io::detail {
namespace {

Bytes bytes_at(const InputFile& file, std::size_t offset, std::size_t count) {
  require(offset <= file.size() && count <= file.size() - offset, "it is truncated");
  Bytes bytes(count);
  file.read(offset, bytes.span());
  return bytes;
}

std::uint32_t take_word(std::string_view& bytes) {
  std::uint32_t word = 0;
  require(bytes.size() >= sizeof(word), "its texts are cut short");
  std::memcpy(&word, bytes.data(), sizeof(word));
  bytes.remove_prefix(sizeof(word));
  return word;
}

std::string utf8_of(std::string_view utf32) {
  std::u32string letters;
  while (!utf32.empty()) letters += static_cast<char32_t>(take_word(utf32));
  try {
    return std::filesystem::path(letters).string();
  } catch (const std::filesystem::filesystem_error&) {
    throw InputError("its texts are not Unicode");
  }
}

std::vector<std::string> texts_in(const Bytes& chunk, const ZarrLayout& layout) {
  std::string_view rest(chunk.as<const char>(), chunk.size);
  const bool has_lengths = layout.texts == ZarrLayout::Texts::variable;
  require(!has_lengths || take_word(rest) == product(layout.chunk), "it has another number of texts than its shape");
  std::vector<std::string> texts;
  for (Index i = 0; i < product(layout.chunk); ++i) {
    const std::size_t bytes = has_lengths ? take_word(rest) : layout.type.bytes;
    require(bytes <= rest.size(), "its texts are cut short");
    std::string text(rest.substr(0, bytes));
    if (layout.texts == ZarrLayout::Texts::utf32) text = utf8_of(text);
    texts.push_back(text.substr(0, text.find('\0')));
    rest.remove_prefix(bytes);
  }
  return texts;
}

}  // namespace

ZarrChunks::ZarrChunks(std::string folder, ZarrLayout layout, std::function<void(const std::string&)> after_read)
    : folder_(std::move(folder)), layout_(std::move(layout)), after_read_(std::move(after_read)) {}

std::string ZarrChunks::file_of(const Indices& corner) const {
  const Indices& box = layout_.shard.empty() ? layout_.chunk : layout_.shard;
  std::string key = layout_.key_prefix;
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    if (!key.empty()) key += layout_.key_separator;
    key += std::to_string(corner[axis] / box[axis]);
  }
  return folder_ + "/" + (key.empty() ? "0" : key);
}

/// No codec adds much more than an eighth.
std::size_t ZarrChunks::most_bytes() const {
  if (layout_.texts == ZarrLayout::Texts::variable) return limits::metadata_bytes;
  return product(layout_.chunk) * layout_.type.bytes * 9 / 8 + 4096;
}

/// The index holds the offset and the length of each chunk, in row-major order.
std::shared_ptr<const Bytes> ZarrChunks::index_of(const InputFile& shard) const {
  if (const std::scoped_lock lock(mutex_); indexes_.contains(shard.path())) return indexes_[shard.path()];
  const std::size_t bytes =
      16 * (product(layout_.shard) / product(layout_.chunk)) + (layout_.has_index_checksum ? 4 : 0);
  Bytes index = bytes_at(shard, layout_.has_index_first ? 0 : shard.size() - bytes, bytes);
  if (layout_.has_index_checksum) index = zarr_codec("crc32c").decode(std::move(index), bytes);
  const std::scoped_lock lock(mutex_);
  if (indexes_.size() * (bytes + 256) > 1U << 22U) indexes_.clear();
  return indexes_[shard.path()] = std::make_shared<const Bytes>(std::move(index));
}

std::optional<Bytes> ZarrChunks::stored_in(const InputFile& file, const Indices& corner) const {
  std::array<std::uint64_t, 2> place{0, file.size()};
  if (!layout_.shard.empty()) {
    Index number = 0;
    for (std::size_t axis = 0; axis < corner.size(); ++axis)
      number = number * (layout_.shard[axis] / layout_.chunk[axis]) +
               corner[axis] % layout_.shard[axis] / layout_.chunk[axis];
    std::memcpy(place.data(), index_of(file)->data.get() + number * sizeof(place), sizeof(place));
    if (place == std::array{UINT64_MAX, UINT64_MAX}) return std::nullopt;
  }
  require(place[1] <= most_bytes(), "a chunk of it claims {} bytes", place[1]);
  return bytes_at(file, place[0], place[1]);
}

Bytes ZarrChunks::decode(Bytes stored) const {
  for (std::size_t i = layout_.codecs.size(); i-- > 0;)
    stored = layout_.codecs[i]->decode(std::move(stored), most_bytes());
  const Index expected = product(layout_.chunk) * layout_.type.bytes;
  require(layout_.texts == ZarrLayout::Texts::variable || std::cmp_equal(stored.size, expected),
          "a chunk of it has {} bytes, and not {}", stored.size, expected);
  return stored;
}

std::optional<Bytes> ZarrChunks::load(const Indices& corner) const {
  const std::string path = file_of(corner);
  std::optional<Bytes> chunk;
  std::string fault;
  // A link that leads nowhere, as git-annex leaves one, is no chunk that the writer left out.
  std::error_code error;
  if (std::filesystem::symlink_status(path, error).type() != std::filesystem::file_type::not_found) {
    const InputFile file(path);
    try {
      chunk = stored_in(file, corner);
      if (chunk) chunk = decode(std::move(*chunk));
    } catch (const InputError& cause) {
      fault = cause.what();
    }
  }
  if (after_read_) after_read_(path);
  require(fault.empty(), "{} is damaged: {}. Copy it again.", path, fault);
  return chunk;
}

std::vector<std::string> ZarrChunks::texts() const {
  const Hyperslab all = whole(layout_.shape);
  std::vector<std::string> texts(product(layout_.shape));
  for (const Indices& corner : texts.empty() ? std::vector<Indices>() : chunks_under(all, layout_.chunk)) {
    const std::optional<Bytes> chunk = load(corner);
    if (!chunk) continue;
    const std::vector<std::string> own = texts_in(*chunk, layout_);
    const Overlap part = part_in_chunk(all, corner, layout_.chunk);
    for_each_run(part.in_box, layout_.strides, part.in_slab, strides_of(layout_.shape), [&](const Run& run) {
      for (Index i = 0; i < run.count; ++i) texts[run.to + i * run.to_step] = own[run.from + i * run.from_step];
    });
  }
  return texts;
}

}  // namespace whorl::io::detail
