// The format: the original length in 8 bytes, and then a deflate stream of the filtered segments, followed by one byte
// for each segment that names its filter.
#include <libdeflate.h>
#include <whorl/core/check.h>
#include <whorl/io/restore/packed_bytes.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

namespace whorl::io {
namespace {

constexpr std::size_t segment_bytes = 4096;

/// All but `none` put the numbers' first bytes together, then their second bytes, and so on. The last two first take
/// second differences, which are small for evenly spaced numbers. Archives store these values.
enum class Filter : std::uint8_t { none = 0, shuffle4 = 1, shuffle8 = 2, differences4 = 3, differences8 = 4 };

template <class Word>
void apply_filter(std::span<char> segment, bool differences) {
  std::vector<Word> words(segment.size() / sizeof(Word));
  if (words.empty()) return;
  std::memcpy(words.data(), segment.data(), words.size() * sizeof(Word));
  if (differences) {
    for (int pass = 0; pass < 2; ++pass) std::adjacent_difference(words.begin(), words.end(), words.begin());
    for (Word& word : words) word = (word << 1U) ^ -(word >> (8 * sizeof(Word) - 1));  // zigzag coding
  }
  for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
    for (std::size_t i = 0; i < words.size(); ++i)
      segment[byte * words.size() + i] = static_cast<char>(words[i] >> (8 * byte));
  }
}

template <class Word>
void undo_filter(std::span<char> segment, bool differences) {
  std::vector<Word> words(segment.size() / sizeof(Word));
  if (words.empty()) return;
  for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
    for (std::size_t i = 0; i < words.size(); ++i)
      words[i] |= Word{static_cast<unsigned char>(segment[byte * words.size() + i])} << (8 * byte);
  }
  if (differences) {
    for (Word& word : words) word = (word >> 1U) ^ -(word & 1U);
    for (int pass = 0; pass < 2; ++pass) std::partial_sum(words.begin(), words.end(), words.begin());
  }
  std::memcpy(segment.data(), words.data(), words.size() * sizeof(Word));
}

bool is_wide(Filter filter) { return filter == Filter::shuffle8 || filter == Filter::differences8; }

void apply_filter(Filter filter, std::span<char> segment) {
  if (filter == Filter::none) return;
  is_wide(filter) ? apply_filter<std::uint64_t>(segment, filter >= Filter::differences4)
                  : apply_filter<std::uint32_t>(segment, filter >= Filter::differences4);
}

void undo_filter(Filter filter, std::span<char> segment) {
  if (filter == Filter::none) return;
  is_wide(filter) ? undo_filter<std::uint64_t>(segment, filter >= Filter::differences4)
                  : undo_filter<std::uint32_t>(segment, filter >= Filter::differences4);
}

template <int Level>
std::string deflate_at(std::span<const char> bytes) {
  thread_local const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(Level), libdeflate_free_compressor);
  if (compressor == nullptr) throw std::bad_alloc();
  std::string packed(libdeflate_deflate_compress_bound(compressor.get(), bytes.size()), '\0');
  packed.resize(
      libdeflate_deflate_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}

Filter best_filter(std::span<const char> segment) {
  // A filter hides repetitions between segments, so it has to gain clearly.
  std::size_t least = deflate_at<1>(segment).size() * 9 / 10;
  Filter best = Filter::none;
  if (least < segment_bytes / 64) return best;
  for (const Filter filter : {Filter::shuffle4, Filter::shuffle8, Filter::differences4, Filter::differences8}) {
    std::vector<char> trial(segment.begin(), segment.end());
    apply_filter(filter, trial);
    if (const std::size_t size = deflate_at<1>(trial).size(); size < least) {
      least = size;
      best = filter;
    }
  }
  return best;
}

std::span<char> segment_at(std::string& bytes, std::size_t first, std::size_t length) {
  return {&bytes[first], std::min(segment_bytes, length - first)};
}

}  // namespace

std::string pack_bytes(std::string bytes) {
  const std::uint64_t length = bytes.size();
  std::string filters;
  for (std::size_t first = 0; first < length; first += segment_bytes) {
    const std::span<char> segment = segment_at(bytes, first, length);
    const Filter filter = best_filter(segment);
    apply_filter(filter, segment);
    filters += static_cast<char>(filter);
  }
  bytes += filters;
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + deflate_at<6>(bytes);
}

std::string unpack_bytes(std::string_view packed, const std::string& source) {
  const auto expect = [&](bool is_whole) { require(is_whole, "{} is damaged: a part cannot be inflated.", source); };
  constexpr std::size_t best_ratio = 1032;  // that deflate can reach
  std::uint64_t length = 0;
  expect(packed.size() > sizeof(length));
  std::memcpy(&length, packed.data(), sizeof(length));
  packed.remove_prefix(sizeof(length));
  expect(length <= best_ratio * packed.size());

  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (decompressor == nullptr) throw std::bad_alloc();
  std::string bytes(length + (length + segment_bytes - 1) / segment_bytes, '\0');
  expect(libdeflate_deflate_decompress(decompressor.get(), packed.data(), packed.size(), bytes.data(), bytes.size(),
                                       nullptr) == LIBDEFLATE_SUCCESS);
  for (std::size_t first = 0; first < length; first += segment_bytes) {
    const auto filter = static_cast<Filter>(bytes[length + first / segment_bytes]);
    expect(filter <= Filter::differences8);
    undo_filter(filter, segment_at(bytes, first, length));
  }
  bytes.resize(length);
  return bytes;
}

}  // namespace whorl::io
