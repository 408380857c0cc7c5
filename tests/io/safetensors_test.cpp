#include <fmt/format.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/tests/io/reading.h>

#include <cmath>

namespace whorl::io {
namespace {

using test::expect_words;
using testing::ElementsAre;

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

class Safetensors : public testing::Test {
 protected:
  TensorFile read(const std::string& header, const std::string& data) const {
    test::write_file(file, bytes_of<std::uint64_t>({header.size()}) + header + data);
    return read_safetensors(file);
  }

  std::string refusal(const std::string& header, std::size_t bytes) const {
    return test::error_of([&] { read(header, std::string(bytes, '\0')); });
  }

  test::TemporaryFolder folder;
  std::string file = folder / "model.safetensors";
  TensorFile example{.tensors = {{"weight", {{2, 1, 2}, {1, -2, 3, 4.5}}}, {"scalar", {{}, {7}}}, {"empty", {{0, 3}}}},
                     .metadata = {{"größe", "a \"quoted\"\nline"}}};
};

TEST_F(Safetensors, RoundTrip) {
  write_safetensors(file, example);
  example.metadata["whorl_format_version"] = "2";
  EXPECT_EQ(read_safetensors(file), example);
  write_safetensors(file, {});
  EXPECT_EQ(read_safetensors(file), (TensorFile{.metadata = {{"whorl_format_version", "2"}}}));
}

TEST_F(Safetensors, WritesTheDocumentedLayout) {
  write_safetensors(file, {.tensors = {{"w", {{2}, {1, 2}}}}});
  EXPECT_EQ(test::read_file(file),
            bytes_of<std::uint64_t>({136}) +
                R"({"__metadata__":{"whorl_checksum":"e16a1a1963d43853","whorl_format_version":"2"},)"
                R"("w":{"data_offsets":[0,8],"dtype":"F32","shape":[2]}}  )" +
                bytes_of<float>({1, 2}));
}

TEST_F(Safetensors, ConvertsFloatsAndSkipsIntegers) {
  const TensorFile contents =
      read(R"({"double": {"dtype": "F64", "shape": [1], "data_offsets": [0, 8]},
               "count": {"dtype": "I64", "shape": [], "data_offsets": [8, 16]},
               "half": {"dtype": "F16", "shape": [4], "data_offsets": [16, 24]},
               "brain": {"dtype": "BF16", "shape": [1], "data_offsets": [24, 26]}})",
           bytes_of<double>({0.1, 0}) + bytes_of<std::uint16_t>({0xc100, 0x7bff, 0x0001, 0xfc00, 0x3fc0}));
  EXPECT_EQ(contents.tensors.size(), 3);
  EXPECT_THAT(contents.tensors.at("double").values, ElementsAre(0.1F));
  EXPECT_THAT(contents.tensors.at("half").values, ElementsAre(-2.5, 65504, 0x1p-24, -INFINITY));
  EXPECT_THAT(contents.tensors.at("brain").values, ElementsAre(1.5));
}

TEST_F(Safetensors, RefusesEveryTruncation) {
  write_safetensors(file, example);
  for (std::size_t bytes = std::filesystem::file_size(file); bytes-- > 0;) {
    std::filesystem::resize_file(file, bytes);
    expect_words(test::error_of([&] { read_safetensors(file); }), {file, "truncated"});
  }
}

TEST_F(Safetensors, RefusesBadHeaders) {
  const auto tensor = [](const std::string& dtype, const std::string& shape, const std::string& offsets) {
    return fmt::format(R"({{"w": {{"dtype": {}, "shape": [{}], "data_offsets": [{}]}}}})", dtype, shape, offsets);
  };
  const std::string f32 = R"("F32")";
  expect_words(refusal("[1]", 0), {"not a JSON object"});
  expect_words(refusal("{\"w\":", 0), {"not a JSON object"});
  expect_words(refusal(std::string(100'000, '['), 0), {"nested"});
  expect_words(refusal(R"({"w": 1})", 0), {"no valid shape"});
  expect_words(refusal(R"({"__metadata__": {"a": 1}})", 0), {"metadata"});
  expect_words(refusal(tensor("1", "1", "0, 4"), 4), {"no valid dtype"});
  expect_words(refusal(tensor(R"("F8_E5M2")", "4", "0, 4"), 4), {"F8_E5M2"});
  expect_words(refusal(tensor(f32, "-1, -1", "0, 4"), 4), {"no valid shape"});
  expect_words(refusal(tensor(f32, "1", "4, 0"), 4), {"no valid data_offsets"});
  expect_words(refusal(tensor(f32, "2", "0, 4"), 4), {"4 bytes for the shape (2)"});
  expect_words(refusal(tensor(f32, "4611686018427387905", "0, 4"), 4), {"4 bytes for the shape"});
  expect_words(refusal(tensor(f32, "1", "4, 8"), 8), {"gap"});
  expect_words(refusal(tensor(f32, "1", "0, 4"), 5), {"bytes follow"});
  expect_words(test::error_of([&] { read(tensor(R"("F64")", "1", "0, 8"), bytes_of<double>({1e300})); }),
               {"overflows"});
  test::write_file(file, std::string(64, '\xff'));
  expect_words(test::error_of([&] { read_safetensors(file); }), {file, "not a valid safetensors file"});
}

TEST_F(Safetensors, WritesNothingThatCannotBeRead) {
  EXPECT_THROW(write_safetensors(file, {.tensors = {{"w", {{3}, {1, 2}}}}}), InputError);
  EXPECT_THROW(write_safetensors(file, {.metadata = {{"path", "\xff"}}}), InputError);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Safetensors, ReadsThePublishedAeflowWeights) {
  const std::filesystem::path path = test::data_folder() / "aeflow" / "weights.safetensors";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "no " << path;
  const TensorFile contents = read_safetensors(path);
  double sum = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    for (const float value : tensor.values) sum += value;
  }
  // As the safetensors Python package reads them.
  EXPECT_EQ(contents.tensors.size(), 66);
  EXPECT_NEAR(sum, 38.7062306, 1e-6);
}

}  // namespace
}  // namespace whorl::io
