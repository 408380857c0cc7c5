// The parsers that are Whorl's own, on damaged input. Each must refuse it or give an answer that is right for it.
#include <libdeflate.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/storage/filters.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/tests/io/reading.h>
#include <whorl/tests/support/mutants.h>

#include <cstring>
#include <fstream>
#include <numeric>

extern "C" {
#include <lzf.h>
}

namespace whorl::io::detail {
namespace {

int mutate(const std::string& original, std::size_t reach, const std::function<void(const std::string&)>& attempt) {
  return test::mutate({original}, reach, attempt);
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::vector<float> counting(Index count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 1.F);
  return values;
}

TEST(Mutants, OfSafetensors) {
  const test::TemporaryFolder folder;
  const auto file = folder / "a.safetensors";
  write_safetensors(
      file, {.tensors = {{"a", {{2, 3}, counting(6)}}, {"b", {{4}, counting(4)}}}, .metadata = {{"key", "value"}}});
  const std::string original = test::read_file(file);
  const int accepted = mutate(original, original.size() - 40, [&](const std::string& mutant) {
    test::write_file(file, mutant);
    for (const auto& [name, tensor] : read_safetensors(file).tensors) {
      EXPECT_EQ(std::ssize(tensor.values), product(tensor.shape));
      EXPECT_NE(mutant.find(bytes_of(tensor.values)), std::string::npos);
    }
  });
  EXPECT_GT(accepted, 0);
}

TEST(Mutants, OfNpy) {
  const test::TemporaryFolder folder;
  const std::string file = folder / "u.npy";
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 12), }   \n";
  const std::string start = std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header;
  const int accepted = mutate(start + bytes_of(counting(24)), start.size(), [&](const std::string& mutant) {
    test::write_file(file, mutant);
    const Array array = list_file(file).arrays.at(0);
    const std::vector<float> values =
        test::read_all(Dataset({{file}, {"u"}, std::string(array.shape.size() - 1, 'n') + "x"}));
    // One changed letter can make another true header, of another type.
    EXPECT_EQ(std::ssize(values) * array.type.bytes, std::ssize(mutant) - array.first_byte);
    if (mutant.find("'<f4'") != std::string::npos) {
      EXPECT_EQ(bytes_of(values), mutant.substr(array.first_byte));
    }
  });
  EXPECT_GT(accepted, 0);
}

TEST(Mutants, OfSlices) {
  const int accepted = mutate("1:-2:3, ..., -4", 99, [](const std::string& slice) {
    for (const std::string& range : ranges_of(slice, "tzyx")) {
      const StridedRange steps = parse_range(range, 17, slice);
      EXPECT_TRUE(steps.count == 0 || (steps.count > 0 && steps.first >= 0 && steps.step > 0 && steps.last() < 17))
          << slice;
      EXPECT_EQ(range.find_first_not_of("0123456789-: "), std::string::npos);
    }
  });
  EXPECT_GT(accepted, 0);
}

std::string decoded(const Pipeline& pipeline, const std::string& stored, std::uint32_t skipped = 0) {
  Bytes bytes(stored.size());
  std::ranges::copy(std::as_bytes(std::span(stored)), bytes.data.get());
  const Bytes plain = decode_chunk(pipeline, skipped, std::move(bytes));
  return {reinterpret_cast<const char*>(plain.data.get()), plain.size};
}

TEST(Mutants, OfChunks) {
  const std::string plain = bytes_of(counting(100));
  std::string shuffled(plain.size(), '\0');
  for (std::size_t i = 0; i < plain.size(); ++i) shuffled[i % 4 * 100 + i / 4] = plain[i];

  std::string gzip(999, '\0');
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(6);
  gzip.resize(libdeflate_zlib_compress(compressor, shuffled.data(), shuffled.size(), gzip.data(), gzip.size()));
  libdeflate_free_compressor(compressor);
  const Pipeline by_gzip{.filters = {Filter::shuffle, Filter::gzip}, .value_bytes = 4, .chunk_bytes = plain.size()};
  EXPECT_EQ(decoded(by_gzip, gzip), plain);
  EXPECT_EQ(decoded(by_gzip, shuffled, 0b10), plain);
  mutate(gzip, 999, [&](const std::string& mutant) { EXPECT_EQ(decoded(by_gzip, mutant), plain); });

  // LZF has no checksum, so all that can be asked of it is a whole chunk.
  std::string lzf(999, '\0');
  lzf.resize(lzf_compress(shuffled.data(), shuffled.size(), lzf.data(), lzf.size()));
  const Pipeline by_lzf{.filters = {Filter::shuffle, Filter::lzf}, .value_bytes = 4, .chunk_bytes = plain.size()};
  EXPECT_EQ(decoded(by_lzf, lzf), plain);
  mutate(lzf, 999, [&](const std::string& mutant) { EXPECT_EQ(decoded(by_lzf, mutant).size(), plain.size()); });

  // The words 0x6162, 0x6364 and 0x6500 sum to 0x29c7, and their running sums to 0x4ff0.
  const Pipeline checked{.filters = {Filter::fletcher32}, .chunk_bytes = 5};
  EXPECT_EQ(decoded(checked, "abcde\xc7\x29\xf0\x4f"), "abcde");
  mutate("abcde\xc7\x29\xf0\x4f", 9, [&](const std::string& mutant) { EXPECT_EQ(decoded(checked, mutant), "abcde"); });
}

TEST(Mutants, OfTheIndex) {
  const test::TemporaryFolder folder;
  const std::string index =
      to_index(std::vector{list_file(test::write_counting(folder / "a.h5", "u", {2, 3}, 0, {.chunk = {1, 3}}))});
  EXPECT_EQ(from_index(index).at(0).arrays.at(0).chunk, (Indices{1, 3}));
  mutate(index, 999, [&](const std::string& mutant) { EXPECT_EQ(to_index(from_index(mutant)), index); });
}

}  // namespace
}  // namespace whorl::io::detail
