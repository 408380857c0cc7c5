#include <hwy/targets.h>
#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/channel_coder.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/random.h>
#include <whorl/io/support/hash.h>
#include <whorl/tests/support/expectations.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

namespace whorl::codec {
namespace {

using testing::HasSubstr;

Index draw(Index least, Index most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

/// From whole numbers alone, so that the same values are made everywhere.
float jumbled(Index i) { return static_cast<float>((i * i * 7 + i * 131) % 257 - 128) / 128; }

/// Written out, since the format must outlast any change in how a cae is designed.
const std::array<nn::Architecture, 3> architectures{{
    {"cae", 2, 2, {1, 8, 8}, 3, {{{1, 4, 4}, 5, 4}, {{1, 2, 2}, 3, 6}}, {false, false, true}},
    {"cae", 3, 2, {2, 4, 4}, 3, {{{2, 2, 2}, 4, 3}, {{1, 2, 2}, 3, 2}}, {true, false, false}},
    {"cae", 2, 2, {1, 10, 14}, 4, {{{1, 2, 2}, 3, 2}, {{1, 5, 7}, 4, 5}}, {}, {1, 9, 13}},
}};

nn::TrainedModel poor_model(const nn::Architecture& architecture) {
  nn::TrainedModel model{.network = nn::Autoencoder::create(architecture),
                         .normalization = {.offset = {3, -1}, .scale = {2, 0.25}},
                         .channels = {"u", "v"}};
  model.network->initialize(Device::cpu());
  for (const auto& [name, variable] : model.network->variables()) {
    std::vector<float> values(variable->shape.size());
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = jumbled(i + std::ssize(name)) / 4;
    variable->assign(values);
  }
  return model;
}

Extent field_for(const nn::Architecture& architecture) { return {architecture.dimensions == 3 ? 5 : 1, 9, 13}; }

std::vector<float> latent_for(const nn::Architecture& architecture, const Extent& field) {
  std::vector<float> latent(architecture.latent_shape(Shape::of(1, field, 1)).size());
  for (Index i = 0; i < std::ssize(latent); ++i) latent[i] = 3 * jumbled(i);
  return latent;
}

void expect_on_each_instruction_set(const std::function<std::uint64_t()>& hash, std::uint64_t expected) {
  for (const auto instruction_set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(instruction_set);
    EXPECT_EQ(hash(), expected) << hwy::TargetName(instruction_set);
  }
  hwy::SetSupportedTargetsForTest(0);
}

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

// If one of these two fails, files that users hold can no longer be decoded. Mend the code, not the numbers.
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

TEST(Version1, FixesTheBytesAndTheValuesOfQuantizedChannels) {
  expect_on_each_instruction_set(
      [] {
        io::Hash hash;
        for (const Shape& shape :
             {Shape{1, 6, 7, 19, 4}, Shape{1, 1, 9, 21, 3}, Shape{1, 2, 1, 3, 2}, Shape{.w = 40}}) {
          std::vector<QuantizedChannel> channels(shape.c);
          Index next = 0;
          for (Index c = 0; c < shape.c; ++c) {
            channels[c].centre = 100 * c - 150;
            for (Weights& weights : channels[c].weights) {
              weights.fraction_bits = 11;
              for (Index tap = 0; tap < Weights::most; ++tap)
                weights.values.push_back(static_cast<Index>(64 * jumbled(next++)));
            }
            for (Index cell = 0; cell < shape.cells(); ++cell) {
              const auto steps = static_cast<std::int32_t>(jumbled(next++) * static_cast<float>(2 << (cell / 24 % 16)));
              channels[c].steps.push_back(cell % 37 == 5 ? QuantizedChannel::kept : steps);
              if (cell % 37 == 5)
                channels[c].exact.push_back(std::bit_cast<std::uint32_t>(cell % 2 == 0 ? INFINITY : jumbled(cell)));
            }
          }
          RangeEncoder coder;
          write_channels(coder, shape, channels);
          hash.add(coder.finish());
          hash.add(Quantizer{.shape = shape, .bounds = std::array{0.1, 3.0, 1e-7, 0.062}}.restore(channels));
        }
        return hash.value();
      },
      8311833401730952592U);
}

TEST(Blocks, KeepTheBoundWhateverTheValuesAndTheModel) {
  const std::array<double, 10> oddities{NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, -3e30, 1e-42, -0.0, 1e7, 0x1p20};
  std::vector<nn::TrainedModel> models;
  models.reserve(architectures.size());
  for (const nn::Architecture& architecture : architectures) models.push_back(poor_model(architecture));
  test::check_property(
      [&] {
        const nn::TrainedModel& model = models[draw(0, 2)];
        const nn::Architecture& architecture = model.network->architecture();
        const Extent field = architecture.is_dense()
                                 ? architecture.dense_field
                                 : Extent{architecture.dimensions == 3 ? draw(1, 6) : 1, draw(1, 12), draw(1, 20)};
        const auto power = [](Index least, Index most) { return std::pow(10.0, draw(least, most)); };
        const double size = draw(0, 3) == 0 ? power(-40, 36) : 1;
        const double mean = draw(0, 1) * size * power(0, 1) * (size < 1e30 ? power(0, 6) : 1);
        const std::vector<double> bounds{size * 0.62 * power(-9, 1), draw(0, 4) == 0 ? 0 : size * 0.3 * power(-3, 0)};
        const Random random(draw(0, 999));
        const double odd_share = static_cast<double>(draw(0, 2)) / 5;
        const bool is_single = draw(0, 1) == 1;

        Block block{.box = {.size = field}, .latent = latent_for(architecture, field)};
        for (Index i = 0; i < 2 * volume(field); ++i) {
          const double value = random.fork(1).uniform(i) < odd_share
                                   ? oddities[random.fork(2).below(i, oddities.size())]
                                   : mean + size * (std::sin(0.1 * static_cast<double>(i)) + 0.1 * random.normal(i));
          block.values.push_back(is_single ? static_cast<float>(value) : value);
        }
        const BlockCoder coder(&model, bounds,
                               std::vector<double>(draw(0, 1) * architecture.latent_channels, power(-3, 1)));
        const std::vector<float> restored = coder.decode(coder.encode(block), block.box, "a block");
        for (std::size_t i = 0; i < restored.size(); ++i) {
          const auto rounded = static_cast<float>(block.values[i]);
          const bool is_exact = std::bit_cast<std::uint32_t>(restored[i]) == std::bit_cast<std::uint32_t>(rounded);
          const bool has_room = std::nextafter(std::abs(rounded), INFINITY) - std::abs(rounded) <= bounds[i % 2];
          RC_ASSERT(is_exact || (has_room && std::abs(restored[i] - block.values[i]) <= bounds[i % 2]));
        }
      },
      150);
}

TEST(Blocks, OfNoiseTakeLittleMoreThanItsEntropy) {
  const nn::TrainedModel model = poor_model(architectures[0]);
  Block block{.box = {.size = {1, 64, 128}}};
  for (Index i = 0; i < 2 * volume(block.box.size); ++i) block.values.push_back(Random(5).normal(i));
  for (const double bound : {0.25, 1e-4}) {
    const double entropy = std::log2(std::sqrt(2 * std::numbers::pi * std::numbers::e) / (2 * bound));
    const std::size_t bytes = BlockCoder(&model, {bound, bound}, {}).encode(block).size();
    EXPECT_NEAR(8.0 * static_cast<double>(bytes) / static_cast<double>(block.values.size()), entropy + 0.06, 0.06);
  }
}

TEST(Blocks, ThatAreDamagedOrDecodedOtherwiseAreRefused) {
  const nn::TrainedModel model = poor_model(architectures[0]);
  const Extent field = field_for(architectures[0]);
  Block block{.box = {.size = field}, .latent = latent_for(architectures[0], field)};
  for (Index i = 0; i < 2 * volume(field); ++i) block.values.push_back(jumbled(i));
  const BlockCoder coder(&model, {0.01, 0.01}, {0.1, 0.1, 0.1});
  const std::string bytes = coder.encode(block);
  for (std::size_t i = 0; i + 8 < bytes.size(); i += 7) {
    std::string damaged = bytes;
    damaged[i] = static_cast<char>(~damaged[i]);
    EXPECT_THAT(test::error_of([&] { coder.decode(damaged, block.box, "It"); }),
                HasSubstr("does not match its checksum"));
    damaged.resize(damaged.size() - 4);
    EXPECT_THAT(test::error_of<Error>([&] { coder.decode(append_crc32(damaged), block.box, "It"); }),
                HasSubstr("decodes to other values"));
  }
  EXPECT_THAT(
      test::error_of<Error>([&] { BlockCoder(&model, {0.01, 0.01}, {0.1, 0.1, 0.11}).decode(bytes, block.box, "It"); }),
      HasSubstr("decodes to other values"));
}

}  // namespace
}  // namespace whorl::codec
