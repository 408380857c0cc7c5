#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/channel_coder.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>

#include <algorithm>
#include <cmath>

namespace whorl::codec {
namespace {

constexpr int hash_bytes = 8;

std::uint64_t hash_of(std::span<const io::StoredValue> values, int version) {
  if (version > 1) return io::checksum_of(std::as_bytes(values));
  io::Hash hash;
  hash.add_quickly(to_floats(values));
  return hash.value();
}

/// How far a unit of each latent channel moves the field, in units of its bounds.
std::vector<double> gains_of(const ExactDecoder& decoder, const nn::Architecture& architecture,
                             const std::vector<double>& bounds, const Extent& field) {
  const io::Box box{.size = each_axis([&](int axis) { return std::min(field[axis], 3 * architecture.stride[axis]); })};
  const Shape shape = architecture.latent_shape(Shape::of(1, box.size, 1));
  std::vector<float> latent(shape.size());
  const std::vector<double> at_rest = decoder.decode(latent, box);
  std::vector<double> gains(shape.c);
  for (Index c = 0; c < shape.c; ++c) {
    float& middle = latent[shape.offset(0, shape.d / 2, shape.h / 2, shape.w / 2) + c];
    middle = 1;
    const std::vector<double> moved = decoder.decode(latent, box);
    middle = 0;
    for (std::size_t i = 0; i < moved.size(); ++i) {
      if (const double bound = bounds[i % bounds.size()]; bound > 0)
        gains[c] += std::pow((moved[i] - at_rest[i]) / bound, 2);
    }
    gains[c] = std::sqrt(gains[c]);
  }
  return gains;
}

/// The model's typical error, in units of the bounds.
double median_error(const ExactDecoder& decoder, const Block& block, const std::vector<double>& bounds) {
  const std::vector<double> restored = decoder.decode(block.latent, block.box);
  std::vector<double> errors{0};
  for (std::size_t i = 0; i < restored.size(); ++i) {
    const std::size_t c = i % bounds.size();
    if (const double error = std::abs(restored[i] - block.types[c].to_physical(block.values[i])) / bounds[c];
        std::isfinite(error))
      errors.push_back(error);
  }
  const auto middle = errors.begin() + std::ssize(errors) / 2;
  std::ranges::nth_element(errors, middle);
  return *middle;
}

}  // namespace

BlockCoder::BlockCoder(const nn::TrainedModel* model, std::vector<double> bounds, std::vector<double> latent_bounds)
    : bounds_(std::move(bounds)), latent_bounds_(std::move(latent_bounds)), latent_types_(latent_bounds_.size()) {
  if (latent_bounds_.empty()) return;
  if (model == nullptr) fail("Blocks with a latent need their model.");
  decoder_.emplace(*model);
}

CodedBlock BlockCoder::encode(const Block& block) const {
  constexpr int version = io::detail::format_version;
  const Shape shape = Shape::of(1, block.box.size, std::ssize(bounds_));
  RangeEncoder coder;
  std::vector<io::StoredValue> restored;
  std::vector<double> base;
  if (decoder_) {
    const Quantizer latent{.shape = decoder_->latent_shape(shape), .types = latent_types_, .bounds = latent_bounds_};
    std::vector<io::StoredValue> values(block.latent.size());
    std::ranges::transform(block.latent, values.begin(), io::to_stored);
    write_channels(coder, latent.shape, latent.quantize(values, Precision::float32, restored), version);
    base = decoder_->decode(to_floats(restored), block.box);
  }
  const Precision precision = precision_for(block.values, block.types, bounds_);
  const Quantizer field{.shape = shape, .types = block.types, .bounds = bounds_, .base = base};
  write_channels(coder, shape, field.quantize(block.values, precision, restored), version);
  return {.bytes = append_crc32(to_little_endian(hash_of(restored, version), hash_bytes) + coder.finish()),
          .precision = precision};
}

std::vector<io::StoredValue> BlockCoder::decode(std::string_view bytes, const io::Box& box,
                                                std::span<const io::StoredType> types, const std::string& source,
                                                int version) const {
  const std::string_view contents = verify_crc32(bytes).value_or("");
  require(contents.size() > hash_bytes, "{} is damaged: it does not match its checksum. {} can decode the others.",
          source, "samples"_option);
  const Shape shape = Shape::of(1, box.size, std::ssize(bounds_));
  RangeDecoder coder(contents.substr(hash_bytes));
  std::vector<double> base;
  if (decoder_) {
    const Quantizer latent{.shape = decoder_->latent_shape(shape), .types = latent_types_, .bounds = latent_bounds_};
    base = decoder_->decode(to_floats(latent.restore(read_channels(coder, latent.shape, version))), box);
  }
  const Quantizer field{.shape = shape, .types = types, .bounds = bounds_, .base = base};
  std::vector<io::StoredValue> values = field.restore(read_channels(coder, shape, version));
  if (hash_of(values, version) != from_little_endian(contents.substr(0, hash_bytes)))
    fail(
        "{} decodes to other values than its encoder checked, so the bound would not hold. Its bytes are whole: the "
        "fault is in the model's file, this build or this machine.",
        source);
  return values;
}

std::vector<float> to_floats(std::span<const io::StoredValue> values) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), io::to_float);
  return floats;
}

LatentChoice choose_latent_bounds(const nn::TrainedModel& model, const std::vector<double>& bounds,
                                  std::span<const Block> blocks) {
  const nn::Architecture& architecture = model.network->architecture();
  if (!ExactDecoder::exists_for(architecture)) return {};
  const ExactDecoder decoder(model);
  const std::vector<double> gains = gains_of(decoder, architecture, bounds, blocks.front().box.size);
  const double strongest = std::ranges::max(gains);
  if (strongest == 0 || !std::isfinite(strongest)) return {};

  const auto size_with = [&](const std::vector<double>& latent_bounds) {
    const BlockCoder coder(&model, bounds, latent_bounds);
    std::size_t size = 0;
    for (const Block& block : blocks) size += coder.encode(block).bytes.size();
    return size;
  };
  // With these, each channel's rounding disturbs the field alike.
  const auto latent_bounds_for = [&](double disturbance) {
    std::vector<double> result(gains.size());
    std::ranges::transform(gains, result.begin(), [&](double gain) {
      return static_cast<float>(std::min(disturbance / std::max(gain, 1e-3 * strongest), 1e38));
    });
    return result;
  };

  // The best is near the model's own error. Walk downhill from there.
  double best = 2 * std::max(median_error(decoder, blocks.front(), bounds), 0.5);
  std::size_t least = size_with(latent_bounds_for(best));
  for (const double factor : {1.6, 1 / 1.6}) {
    int moves = 0;
    for (; moves < 8; ++moves) {
      const std::size_t size = size_with(latent_bounds_for(best * factor));
      if (size >= least) break;
      best *= factor;
      least = size;
    }
    if (moves > 0) break;
  }
  const std::size_t without = size_with({});
  if (least >= without) return {};
  return {.bounds = latent_bounds_for(best), .saved_bytes = static_cast<double>(without - least)};
}

}  // namespace whorl::codec
