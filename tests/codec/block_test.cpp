#include <whorl/codec/archive/block.h>
#include <whorl/codec/entropy/block_record.h>
#include <whorl/core/autograd.h>
#include <whorl/core/random.h>
#include <whorl/io/support/checksum.h>
#include <whorl/tests/codec/examples.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/mutants.h>

#include <bit>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <numbers>

namespace whorl::codec {
namespace {

using testing::HasSubstr;

Index draw(Index least, Index most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

const std::vector<io::StoredType> floats(2);

/// Written out, since the format must outlast any change in how a cae is designed.
nn::Architecture with_prior(int dimensions, bool sees_previous) {
  const Extent two = cube(dimensions, 2);
  return {.model = "cae",
          .dimensions = dimensions,
          .channels = 2,
          .stride = cube(dimensions, 4),
          .latent_channels = 9,
          .stages = {{two, 4, 3}, {two, 9, 2}},
          .periodic = {false, false, true},
          .options = {{nn::target_vrmse_key, 0.05}, {nn::previous_frame_key, sees_previous ? 1 : 0}}};
}

/// `value_of(channel, i)` gives a channel's values through all frames.
Block block_of(Index frames, const Extent& field, const std::vector<io::StoredType>& types,
               const std::function<io::StoredValue(std::size_t, Index)>& value_of) {
  Block block{.box = {.size = field}, .types = types, .frames = Frames(frames)};
  for (Index i = 0; i < frames * volume(field); ++i) {
    for (std::size_t c = 0; c < types.size(); ++c) block.frames[i / volume(field)].push_back(value_of(c, i));
  }
  return block;
}

void add_latents(Block& block, const nn::Architecture& architecture) {
  const std::vector<float> latent = latent_for(architecture, block.box.size);
  for (std::size_t frame = 0; frame < block.frames.size(); ++frame) {
    for (const float value : latent) block.latents.push_back(value + jumbled(std::ssize(block.latents)));
  }
}

Request request_for(const Block& block, const std::vector<double>& tolerances, Goal goal = Goal::largest_error,
                    Method method = Method::multiscale) {
  Request request{.goal = goal, .methods = {method}, .latent_step = 0.3};
  for (std::size_t i = 0; i < block.frames.size() * block.types.size(); ++i)
    request.tolerances.push_back(tolerances[i % tolerances.size()]);
  return request;
}

Frames decoded(std::string_view bytes, const Block& block, const LatentCoder* model = nullptr) {
  return decode_block(bytes, block.box, std::ssize(block.frames), block.types, model, "It");
}

double bits_for_each_value(const Block& block, const std::vector<double>& bounds) {
  const CodedBlock coded = encode_block(block, request_for(block, bounds), nullptr);
  return 8.0 * static_cast<double>(coded.bytes.size()) /
         static_cast<double>(block.frames.size() * block.frames[0].size());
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

/// Calls `check(channels, block, model)` for blocks of random sizes and types. The model may be null.
template <class Check>
void for_drawn_blocks(int count, const Check& check) {
  const std::array architectures{with_prior(2, true), with_prior(3, false)};
  const std::array models{LatentCoder(poor_model(architectures[0])), LatentCoder(poor_model(architectures[1]))};
  test::check_property(
      [&] {
        const Index kind = draw(0, 1);
        const std::array<DrawnChannel, 2> channels;
        Block block = block_of(draw(1, 5), {kind == 1 ? draw(1, 5) : 1, draw(1, 9), draw(1, 20)},
                               {channels[0].type, channels[1].type},
                               [&](std::size_t c, Index i) { return channels.at(c).at(i); });
        add_latents(block, architectures.at(kind));
        check(channels, block, draw(0, 5) == 0 ? &models.at(kind) : nullptr);
      },
      count);
}

TEST(Blocks, KeepTheBoundWhateverTheTypesTheValuesAndTheModel) {
  for_drawn_blocks(1000, [](const std::array<DrawnChannel, 2>& channels, const Block& block, const LatentCoder* model) {
    const Method method = model != nullptr ? Method::latent_and_rest : Method::multiscale;
    const CodedBlock coded = encode_block(
        block, request_for(block, {channels[0].bound, channels[1].bound}, Goal::largest_error, method), model);
    const Frames restored = decoded(coded.bytes, block, model);
    for (std::size_t frame = 0; frame < restored.size(); ++frame) {
      for (std::size_t i = 0; i < restored[frame].size(); ++i)
        assert_within(channels.at(i % 2), block.frames[frame][i], restored[frame][i], coded.precision);
    }
  });
}

TEST(Blocks, ReportTheirErrorsAndKeepInvalidValuesForAMeanError) {
  for_drawn_blocks(300, [](const std::array<DrawnChannel, 2>& channels, const Block& block, const LatentCoder* model) {
    const Method method = model != nullptr ? static_cast<Method>(draw(1, 2)) : Method::multiscale;
    Request request = request_for(block, {channels[0].bound, channels[1].bound}, Goal::mean_error, method);
    for (double& tolerance : request.tolerances) tolerance /= static_cast<double>(draw(1, 9));
    const CodedBlock coded = encode_block(block, request, model);
    const Frames restored = decoded(coded.bytes, block, model);
    for (std::size_t entry = 0; entry < coded.squared_errors.size(); ++entry) {
      const io::StoredType& type = block.types[entry % 2];
      long double squared = 0;
      for (std::size_t i = entry % 2; i < restored[entry / 2].size(); i += 2) {
        const auto [original, value] = std::pair(block.frames[entry / 2][i], restored[entry / 2][i]);
        const bool is_kept = type.is_valid(original) ? type.is_valid(value) : value == original;
        RC_ASSERT(is_kept);
        if (value != original) squared += std::pow(type.to_extended(value) - type.to_extended(original), 2);
      }
      if (squared > 1e-290 && squared < 1e290) RC_ASSERT(std::abs(coded.squared_errors[entry] / squared - 1) < 0.01);
    }
  });
}

TEST(Blocks, OfNoiseTakeLittleMoreThanItsEntropy) {
  const Block block =
      block_of(1, {1, 64, 128}, floats, [](std::size_t c, Index i) { return io::to_stored(Random(c).normal(i)); });
  for (const double bound : {0.25, 1e-4}) {
    const double entropy = std::log2(std::sqrt(2 * std::numbers::pi * std::numbers::e) / (2 * bound));
    EXPECT_NEAR(bits_for_each_value(block, {bound}), entropy + 0.06, 0.06);
  }
}

TEST(Blocks, OfWideTypesTakeNoMoreForALargeMean) {
  // The noise has a standard deviation of 100 steps.
  const double entropy = std::log2(100 * std::sqrt(2 * std::numbers::pi * std::numbers::e));
  const Block block =
      block_of(1, {1, 64, 128}, {{.bytes = 8}, {.kind = Kind::signed_integer, .bytes = 8}}, [](std::size_t c, Index i) {
        const double noise = Random(c).normal(i);
        return c == 0 ? std::bit_cast<io::StoredValue>(1e5 + 2e-7 * noise)
                      : (Index{1} << 62) + std::lround(100 * noise);
      });
  EXPECT_EQ(encode_block(block, request_for(block, {1e-9, 0}), nullptr).precision, Precision::exact);
  EXPECT_NEAR(bits_for_each_value(block, {1e-9, 0}), entropy + 0.2, 0.2);
}

TEST(Blocks, TakeFewBitsForWhatTheFrameOrTheChannelBeforeTells) {
  constexpr Index cells = 2048;
  const auto bits_with = [](const std::function<Index(std::size_t, Index)>& place) {
    return bits_for_each_value(
        block_of(8, {1, 32, 64}, floats,
                 [&](std::size_t c, Index i) { return io::to_stored(Random(1).normal(place(c, i))); }),
        {1e-3});
  };
  const double unrelated = bits_with([](std::size_t c, Index i) { return 2 * i + c; });
  EXPECT_LT(bits_with([](std::size_t c, Index i) { return 2 * (i % cells) + c; }), 0.25 * unrelated);
  EXPECT_LT(bits_with([](std::size_t /*c*/, Index i) { return i; }), 0.65 * unrelated);
}

TEST(Blocks, TakeFewBitsForSmoothValuesWhateverTheirOutliersAndTheirDigits) {
  const auto wave = [](Index i) {
    return std::sin(static_cast<double>(i % 128) / 9) * std::cos(static_cast<double>(i >> 7) / 7) + 3;
  };
  const auto bits_of = [](int bytes, double bound, const std::function<double(Index)>& number) {
    const io::StoredType type{.bytes = bytes};
    return bits_for_each_value(
        block_of(1, {1, 64, 128}, {type}, [&](std::size_t /*c*/, Index i) { return type.from_number(number(i)); }),
        {bound});
  };
  const double plain = bits_of(4, 1e-3, wave);
  EXPECT_LT(plain, 1);
  EXPECT_LT(bits_of(4, 1e-3, [&](Index i) { return i == 777 ? 1e30 : wave(i); }), plain + 0.2);
  const double lossless = bits_of(4, 0, wave);
  EXPECT_LT(lossless, 9);
  EXPECT_LT(bits_of(8, 0, [&](Index i) { return static_cast<float>(wave(i)); }), lossless + 0.2);
}

TEST(Blocks, RestoreAValueThatFillsRegionsExactly) {
  for (const bool is_approached : {false, true}) {
    const Block block = block_of(2, {1, 40, 90}, {{}}, [&](std::size_t /*c*/, Index i) {
      const double wave = std::sin(static_cast<double>(i % 90) / 9) * std::cos(static_cast<double>(i % 3600) / 700);
      return io::to_stored(
          static_cast<float>(wave < 0.1 ? 0.3 : 0.3 + (is_approached ? std::pow(wave - 0.1, 3) : wave - 0.5)));
    });
    const Frames restored = decoded(encode_block(block, request_for(block, {0.01}), nullptr).bytes, block);
    for (std::size_t i = 0; i < restored[1].size(); ++i) {
      if (block.frames[1][i] == io::to_stored(0.3F)) {
        ASSERT_EQ(restored[1][i], io::to_stored(0.3F)) << i;
      }
    }
  }
}

TEST(LatentCoder, RestoresWhatTheTrainedPriorAndDecoderGive) {
  const NoGradient no_gradient;
  for (const int dimensions : {1, 2, 3}) {
    const nn::Architecture architecture = with_prior(dimensions, true);
    const nn::TrainedModel model = poor_model(architecture);
    nn::LatentPrior prior(architecture);
    prior.initialize(Device::cpu());
    prior.set_training(false);
    for (const auto& [name, variable] : prior.variables())
      variable->assign(exact::values_of(*model.network, "prior." + name));
    for (const nn::Module* module : std::initializer_list<const nn::Module*>{&prior, model.network.get()}) {
      // Small weights keep the fixed-point errors from growing.
      for (const auto& [name, variable] : module->variables()) {
        std::vector<float> values = variable->value.values();
        for (float& value : values) value /= variable->learned ? 4 : 1;
        variable->assign(values);
      }
    }

    // A step of 0.4 is one octave above the model's own. The float prior puts the latents on its lattice.
    const Extent field = each_axis([&](int axis) { return axis >= 3 - dimensions ? Index{9} + axis : 1; });
    const Shape shape = architecture.latent_shape(Shape::of(1, field, 2));
    const auto number = [](float value) { return Tensor::from_values({}, std::array{value}); };
    Tensor latent = Tensor::from_values(shape, latent_for(architecture, field));
    std::vector<float> latents;
    std::vector<float> expected;
    for (const float has_previous : {0.0F, 1.0F}) {
      latent = prior.quantize(latent, {.octaves = number(1), .previous = latent, .has_previous = number(has_previous)})
                   .latent;
      std::ranges::copy(latent.values(), std::back_inserter(latents));
      std::ranges::copy(model.autoencoder().decode(latent, field).values(), std::back_inserter(expected));
    }
    model.normalization.restore(expected);
    RangeEncoder coder;
    const std::vector estimates = LatentCoder(model).code(coder, {.size = field}, 2, latents, 0.4);
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_NEAR(estimates[i % 2][i / 2], expected[i], 0.004) << dimensions << " " << i;
  }
}

/// Blocks that use every part of the code, with values that are made from whole numbers.
class VariedBlocks : public testing::Test {
 protected:
  VariedBlocks() : model(poor_model(with_prior(2, true))) {
    const auto add = [&](const Block& block, const Request& request) {
      blocks.push_back(block);
      codes.push_back(encode_block(block, request, &model).bytes);
    };
    const auto hill = [](Index i) {
      const Index height = (i % 13 - 6) * (i % 13 - 6) + i / 13 % 9 * 3 + i / 117;
      return static_cast<double>(height) + jumbled(i);
    };
    const Block typed =
        block_of(2, {2, 3, 13}, all_types, [&](std::size_t c, Index i) { return all_types[c].from_number(hill(i)); });
    for (const double bound : {0.0, 1e-6, 2.5}) add(typed, request_for(typed, {bound}));
    Block masked = block_of(3, {1, 9, 13}, floats, [&](std::size_t c, Index i) {
      return io::to_stored(i % 39 < 3 ? NAN : static_cast<float>(hill(i + c)));
    });
    add_latents(masked, with_prior(2, true));
    for (const Method method : {Method::multiscale, Method::latent, Method::latent_and_rest})
      add(masked, request_for(masked, {0.5, 0.25, 0.125, 2}, Goal::mean_error, method));
  }

  LatentCoder model;
  std::vector<Block> blocks;
  std::vector<std::string> codes;
};

// If this fails, files that users hold can no longer be decoded. Mend the code, and never make version_3/ again.
TEST_F(VariedBlocks, OfVersion3DecodeAlikeOnEachInstructionSetAndInAnyRoundingMode) {
  const auto hash_of_all = [&] {
    io::Checksum sum;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const std::string bytes =
          test::read_file(std::filesystem::path(WHORL_STORED_BLOCKS) / (std::to_string(i) + ".bin"));
      for (const std::vector<io::StoredValue>& frame : decoded(bytes, blocks[i], &model))
        sum.add(std::as_bytes(std::span(frame)));
    }
    return sum.value();
  };
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    expect_on_each_instruction_set(hash_of_all, 16358763847098246030U);
    EXPECT_EQ(std::fegetround(), mode);
  }
}

TEST_F(VariedBlocks, ThatAreDamagedOrDecodedByAnotherModelAreRefused) {
  std::string damaged = codes.back();
  damaged[20] ^= 1;
  EXPECT_THAT(test::error_of([&] { decoded(damaged, blocks.back(), &model); }),
              HasSubstr("does not match its checksum"));
  EXPECT_THAT(test::error_of([&] { decoded(codes.back(), blocks.back()); }), HasSubstr("asks for a model"));
  const LatentCoder other(poor_model(with_prior(2, false)));
  EXPECT_THAT(test::error_of<Error>([&] { decoded(codes.back(), blocks.back(), &other); }),
              HasSubstr("decodes to other values"));
}

// A code of zeros gives the lowest rank as the end of each range, which in a floating type is a NaN.
TEST(Blocks, WhoseRangeIsNoNumberAreRefused) {
  const Block block = block_of(1, {1, 1, 3}, all_types, [](std::size_t /*c*/, Index /*i*/) { return 0; });
  EXPECT_THAT(test::error_of<Error>([&] { decoded(BlockRecord().to_bytes(), block); }),
              HasSubstr("decodes to other values"));
}

// Each mutant gets a valid CRC, so that it reaches the decoder.
TEST_F(VariedBlocks, MutantsGiveAnErrorOrTheRightValues) {
  std::vector<std::string> originals;
  std::vector<Frames> right;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    originals.push_back(static_cast<char>(i) + std::string(BlockRecord::read(codes[i], "").code));
    right.push_back(decoded(codes[i], blocks[i], &model));
  }
  const auto attempt = [&](const std::string& mutant) {
    if (mutant.empty()) throw InputError("It is empty.");
    const std::size_t i = static_cast<unsigned char>(mutant[0]) % blocks.size();
    const BlockRecord record{.hash = BlockRecord::read(codes[i], "").hash, .code = std::string_view(mutant).substr(1)};
    try {
      EXPECT_EQ(decoded(record.to_bytes(), blocks[i], blocks[i].latents.empty() ? nullptr : &model), right[i]);
    } catch (const Error& error) {
      throw InputError(error.what());
    }
  };
  test::mutate(originals, std::string::npos >> 1U, attempt, 300);
}

}  // namespace
}  // namespace whorl::codec
