#include <hwy/targets.h>
#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/channel_coder.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/random.h>
#include <whorl/io/support/checksum.h>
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

const std::vector<io::StoredType> floats(2);

Block block_of(const Extent& field, const std::function<float(Index)>& value_of) {
  Block block{.box = {.size = field}, .types = floats};
  for (Index i = 0; i < 2 * volume(field); ++i) block.values.push_back(io::to_stored(value_of(i)));
  return block;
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

// If one of these three fails, files that users hold can no longer be decoded. Mend the code, not the numbers.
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

std::vector<QuantizedChannel> jumbled_channels(const Shape& shape) {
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
      if (cell % 37 == 5) channels[c].exact.push_back(io::to_stored(cell % 2 == 0 ? INFINITY : jumbled(cell)));
    }
  }
  return channels;
}

TEST(Version1, FixesTheBytesAndTheValuesOfQuantizedChannels) {
  expect_on_each_instruction_set(
      [] {
        io::Hash hash;
        const std::vector<io::StoredType> types(4);
        for (const Shape& shape :
             {Shape{1, 6, 7, 19, 4}, Shape{1, 1, 9, 21, 3}, Shape{1, 2, 1, 3, 2}, Shape{.w = 40}}) {
          const std::vector<QuantizedChannel> channels = jumbled_channels(shape);
          RangeEncoder coder;
          write_channels(coder, shape, channels, 1);
          hash.add(coder.finish());
          hash.add(
              to_floats(Quantizer{.shape = shape, .types = types, .bounds = std::array{0.1, 3.0, 1e-7, 0.062}}.restore(
                  channels)));
        }
        return hash.value();
      },
      8311833401730952592U);
}

using Kind = io::StoredType::Kind;

const std::vector<io::StoredType> all_types{{.bytes = 2},
                                            {.bytes = 4},
                                            {.bytes = 8},
                                            {.kind = Kind::signed_integer, .bytes = 1},
                                            {.kind = Kind::signed_integer, .bytes = 2},
                                            {.kind = Kind::signed_integer, .bytes = 4},
                                            {.kind = Kind::signed_integer, .bytes = 8},
                                            {.kind = Kind::unsigned_integer, .bytes = 1},
                                            {.kind = Kind::unsigned_integer, .bytes = 2},
                                            {.kind = Kind::unsigned_integer, .bytes = 4},
                                            {.kind = Kind::unsigned_integer, .bytes = 8},
                                            {.kind = Kind::signed_integer, .bytes = 2, .scale = -0.013, .offset = 280},
                                            {.bytes = 4, .scale = 3, .offset = -1}};

TEST(Version2, FixesTheBytesAndTheValuesOfEveryType) {
  expect_on_each_instruction_set(
      [] {
        const Shape shape{1, 3, 7, 19, std::ssize(all_types)};
        std::vector<QuantizedChannel> channels = jumbled_channels(shape);
        channels[2].origin = std::bit_cast<io::StoredValue>(1e15);
        channels[6].origin = ~io::StoredValue{0} << 62U;
        channels[10].origin = ~io::StoredValue{1000};
        std::vector<double> base(shape.size());
        for (Index i = 0; i < shape.size(); ++i) base[i] = 300 * jumbled(i);
        RangeEncoder coder;
        write_channels(coder, shape, channels, 2);
        io::Checksum sum;
        sum.add(coder.finish());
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

/// A channel of waves and noise of any size, with some odd values among them.
struct DrawnChannel {
  DrawnChannel() : type(all_types[draw(0, std::ssize(all_types) - 1)]), random(draw(0, 999)) {
    const auto power = [](Index least, Index most) { return std::pow(10.0, draw(least, most)); };
    const double highest = type.to_number(type.highest());
    if (type.is_integer()) {
      size = std::min(power(0, 19), highest);
      mean = type.from_number(highest * static_cast<double>(draw(-2, 2)) / 2);
    } else {
      size = draw(0, 2) > 0 ? 1 : std::pow(highest, static_cast<double>(draw(-105, 95)) / 100);
      mean = type.from_number(static_cast<double>(draw(0, 1)) * size * power(0, 2 * Index{type.bytes}));
    }
    bound = draw(0, 4) == 0 ? 0 : std::min(size * std::abs(type.scale) * 0.62 * power(-2 * type.bytes, 1), DBL_MAX);
    odd_share = static_cast<double>(draw(0, 2)) / 10;
    if (draw(0, 1) == 1) type.fill_values = {mean};
    if (draw(0, 2) == 0) type.valid_max = std::min(type.to_number(mean) + size / 2, DBL_MAX);
    type.marks_gaps = draw(0, 1) == 1;
  }

  io::StoredValue at(Index i) const {
    if (random.fork(1).uniform(i) < odd_share) {
      const io::StoredValue sign = type.lowest() ^ type.highest();
      // In a floating type, the last five are infinity, two signalling NaNs, -0 and a subnormal number.
      const std::array odd{type.lowest(),
                           type.highest(),
                           mean,
                           type.marks_gaps ? io::StoredType::gap : 0,
                           type.highest() + 1,
                           type.highest() + 2,
                           type.lowest() + 6,
                           sign,
                           io::StoredValue{3}};
      return odd.at(random.fork(2).below(i, type.is_integer() ? 4 : odd.size()));
    }
    const double change = size * (std::sin(0.1 * static_cast<double>(i)) + 0.1 * random.normal(i));
    if (type.is_wide_integer() && size < 1e18) return mean + static_cast<std::int64_t>(change);  // may wrap round
    return type.from_number(type.to_number(mean) + change);
  }

  io::StoredType type;
  Random random;
  io::StoredValue mean;
  double size;
  double bound;
  double odd_share;
};

void assert_within(const DrawnChannel& channel, io::StoredValue original, io::StoredValue restored,
                   Precision precision) {
  const io::StoredType& type = channel.type;
  const long double truth = type.to_extended(original);
  if (channel.bound == 0 || !std::isfinite(truth)) RC_ASSERT(restored == original);
  if (!std::isfinite(truth)) return;
  const long double value = type.to_extended(restored);
  RC_ASSERT(std::abs(value - truth) <= channel.bound);
  RC_ASSERT((type.to_number(restored) > type.valid_max) == (type.to_number(original) > type.valid_max));
  if (type.bytes < 8) RC_ASSERT(restored == original || restored == type.from_number(type.to_number(restored)));
  if (precision <= Precision::float64) RC_ASSERT(std::abs(static_cast<double>(value) - truth) <= channel.bound);
  if (precision == Precision::float32)
    RC_ASSERT(std::abs(static_cast<float>(static_cast<double>(value)) - truth) <= channel.bound);
}

TEST(Blocks, KeepTheBoundWhateverTheTypesTheValuesAndTheModel) {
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
        const std::array<DrawnChannel, 2> channels;
        Block block{.box = {.size = field},
                    .types = {channels[0].type, channels[1].type},
                    .latent = latent_for(architecture, field)};
        for (Index i = 0; i < 2 * volume(field); ++i) block.values.push_back(channels[i % 2].at(i / 2));
        const BlockCoder coder(
            &model, {channels[0].bound, channels[1].bound},
            std::vector<double>(draw(0, 1) * architecture.latent_channels, std::pow(10.0, draw(-3, 1))));
        const CodedBlock coded = coder.encode(block);
        const std::vector<io::StoredValue> restored = coder.decode(coded.bytes, block.box, block.types, "a block", 2);
        for (std::size_t i = 0; i < restored.size(); ++i)
          assert_within(channels[i % 2], block.values[i], restored[i], coded.precision);
      },
      1000);
}

TEST(Blocks, OfNoiseTakeLittleMoreThanItsEntropy) {
  const Block block = block_of({1, 64, 128}, [](Index i) { return Random(5).normal(i); });
  for (const double bound : {0.25, 1e-4}) {
    const double entropy = std::log2(std::sqrt(2 * std::numbers::pi * std::numbers::e) / (2 * bound));
    const std::size_t bytes = BlockCoder(nullptr, {bound, bound}, {}).encode(block).bytes.size();
    EXPECT_NEAR(8.0 * static_cast<double>(bytes) / static_cast<double>(block.values.size()), entropy + 0.06, 0.06);
  }
}

TEST(Blocks, OfWideTypesTakeNoMoreForALargeMean) {
  // The noise has a standard deviation of 100 steps.
  const double entropy = std::log2(100 * std::sqrt(2 * std::numbers::pi * std::numbers::e));
  Block block{.box = {.size = {1, 64, 128}}, .types = {{.bytes = 8}, {.kind = Kind::signed_integer, .bytes = 8}}};
  for (Index i = 0; i < volume(block.box.size); ++i) {
    block.values.push_back(std::bit_cast<io::StoredValue>(1e5 + 2e-7 * Random(5).normal(i)));
    block.values.push_back((Index{1} << 62) + std::lround(100 * Random(6).normal(i)));
  }
  const CodedBlock coded = BlockCoder(nullptr, {1e-9, 0}, {}).encode(block);
  EXPECT_EQ(coded.precision, Precision::exact);
  EXPECT_NEAR(8.0 * static_cast<double>(coded.bytes.size()) / static_cast<double>(block.values.size()), entropy + 0.2,
              0.2);
}

TEST(Blocks, ThatAreDamagedOrDecodedOtherwiseAreRefused) {
  const nn::TrainedModel model = poor_model(architectures[0]);
  const Extent field = field_for(architectures[0]);
  Block block = block_of(field, jumbled);
  block.latent = latent_for(architectures[0], field);
  const BlockCoder coder(&model, {0.01, 0.01}, {0.1, 0.1, 0.1});
  const std::string bytes = coder.encode(block).bytes;
  for (std::size_t i = 0; i + 8 < bytes.size(); i += 7) {
    std::string damaged = bytes;
    damaged[i] = static_cast<char>(~damaged[i]);
    EXPECT_THAT(test::error_of([&] { coder.decode(damaged, block.box, floats, "It", 2); }),
                HasSubstr("does not match its checksum"));
    damaged.resize(damaged.size() - 4);
    EXPECT_THAT(test::error_of<Error>([&] { coder.decode(append_crc32(damaged), block.box, floats, "It", 2); }),
                HasSubstr("decodes to other values"));
  }
  const BlockCoder other(&model, {0.01, 0.01}, {0.1, 0.1, 0.11});
  EXPECT_THAT(test::error_of<Error>([&] { other.decode(bytes, block.box, floats, "It", 2); }),
              HasSubstr("decodes to other values"));
}

}  // namespace
}  // namespace whorl::codec
