// The decoders of format versions 1 and 2. If a hash here changes, files that users hold can no longer be decoded. Mend
// the code, not the numbers. The files in version_2/ hold channels as the encoder of those versions wrote them.
#include <whorl/codec/version_2/block_decoder.h>
#include <whorl/codec/version_2/channel_decoder.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>
#include <whorl/tests/codec/examples.h>
#include <whorl/tests/support/files.h>

namespace whorl::codec {
namespace {

using version_2::BinaryDecoder;
using version_2::Quantizer;

const std::filesystem::path stored_channels = WHORL_STORED_CHANNELS;

/// Written out, since the format must outlast any change in how a cae is designed.
const std::array<nn::Architecture, 3> architectures{{
    {"cae", 2, 2, {1, 8, 8}, 3, {{{1, 4, 4}, 5, 4}, {{1, 2, 2}, 3, 6}}, {false, false, true}},
    {"cae", 3, 2, {2, 4, 4}, 3, {{{2, 2, 2}, 4, 3}, {{1, 2, 2}, 3, 2}}, {true, false, false}},
    {"cae", 2, 2, {1, 10, 14}, 4, {{{1, 2, 2}, 3, 2}, {{1, 5, 7}, 4, 5}}, {}, {1, 9, 13}},
}};

Extent field_for(const nn::Architecture& architecture) { return {architecture.dimensions == 3 ? 5 : 1, 9, 13}; }

TEST(ExactDecoder, IsCloseToTheTrainedOne) {
  for (const nn::Architecture& architecture : architectures) {
    const nn::TrainedModel model = poor_model(architecture);
    const Extent field = field_for(architecture);
    const std::vector<float> latent = latent_for(architecture, field);
    std::vector<float> expected =
        model.autoencoder()
            .decode(Tensor::from_values(architecture.latent_shape(Shape::of(1, field, 1)), latent), field)
            .values();
    model.normalization.restore(expected);
    EXPECT_THAT(ExactDecoder(model).decode(latent, {.size = field}),
                testing::Pointwise(testing::DoubleNear(0.01), expected));
  }
}

TEST(Version1, FixesTheExactDecoder) {
  const std::array<std::uint64_t, 3> hashes{7236392999356655339U, 15385079382918569416U, 13768873132717872319U};
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    const ExactDecoder decoder(poor_model(architectures[i]));
    const Extent field = field_for(architectures[i]);
    expect_on_each_instruction_set(
        [&] {
          io::Hash hash;
          for (const double value : decoder.decode(latent_for(architectures[i], field), {.size = field}))
            hash.add(std::bit_cast<std::uint64_t>(value));
          return hash.value();
        },
        hashes[i]);
  }
}

TEST(Version1, FixesTheValuesOfQuantizedChannels) {
  expect_on_each_instruction_set(
      [] {
        io::Hash hash;
        const std::vector<io::StoredType> types(4);
        for (const Shape& shape :
             {Shape{1, 6, 7, 19, 4}, Shape{1, 1, 9, 21, 3}, Shape{1, 2, 1, 3, 2}, Shape{.w = 40}}) {
          const std::string bytes = test::read_file(stored_channels / ("float32_" + std::to_string(shape.c) + ".bin"));
          BinaryDecoder decoder(bytes);
          hash.add(bytes);
          hash.add(version_2::to_floats(
              Quantizer{.shape = shape, .types = types, .bounds = std::array{0.1, 3.0, 1e-7, 0.062}}.restore(
                  read_channels(decoder, shape, 1))));
        }
        return hash.value();
      },
      8311833401730952592U);
}

TEST(Version2, FixesTheValuesOfEveryType) {
  expect_on_each_instruction_set(
      [] {
        const Shape shape{1, 3, 7, 19, std::ssize(all_types)};
        const std::string bytes = test::read_file(stored_channels / "all_types.bin");
        BinaryDecoder decoder(bytes);
        const std::vector channels = read_channels(decoder, shape, 2);
        std::vector<double> base(shape.size());
        for (Index i = 0; i < shape.size(); ++i) base[i] = 300 * jumbled(i);
        io::Checksum sum;
        sum.add(bytes);
        for (const double bound : {0.0, 0.062, 2.5, 1e19}) {
          const std::vector<double> bounds(shape.c, bound);
          const std::vector<io::StoredValue> values =
              Quantizer{.shape = shape, .types = all_types, .bounds = bounds, .base = base}.restore(channels);
          sum.add(std::as_bytes(std::span(values)));
        }
        return sum.value();
      },
      17369956958202983812U);
}

}  // namespace
}  // namespace whorl::codec
