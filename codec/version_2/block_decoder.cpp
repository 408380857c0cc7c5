#include <whorl/codec/entropy/block_record.h>
#include <whorl/codec/version_2/block_decoder.h>
#include <whorl/codec/version_2/channel_decoder.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>

namespace whorl::codec::version_2 {
namespace {

std::uint64_t hash_of(std::span<const io::StoredValue> values, int version) {
  if (version > 1) return io::checksum_of(std::as_bytes(values));
  io::Hash hash;
  hash.add_quickly(to_floats(values));
  return hash.value();
}

}  // namespace

BlockDecoder::BlockDecoder(const nn::TrainedModel* model, std::vector<double> bounds, std::vector<double> latent_bounds,
                           int version)
    : bounds_(std::move(bounds)),
      latent_bounds_(std::move(latent_bounds)),
      latent_types_(latent_bounds_.size()),
      version_(version) {
  if (!latent_bounds_.empty()) decoder_.emplace(*model);
}

std::vector<io::StoredValue> BlockDecoder::decode(std::string_view bytes, const io::Box& box,
                                                  std::span<const io::StoredType> types,
                                                  const std::string& source) const {
  const BlockRecord record = BlockRecord::read(bytes, source);
  const Shape shape = Shape::of(1, box.size, std::ssize(bounds_));
  BinaryDecoder code(record.code);
  std::vector<double> base;
  if (decoder_) {
    const Quantizer latent{.shape = decoder_->latent_shape(shape), .types = latent_types_, .bounds = latent_bounds_};
    base = decoder_->decode(to_floats(latent.restore(read_channels(code, latent.shape, version_))), box);
  }
  const Quantizer field{.shape = shape, .types = types, .bounds = bounds_, .base = base};
  std::vector<io::StoredValue> values = field.restore(read_channels(code, shape, version_));
  record.require_hash(hash_of(values, version_), source);
  return values;
}

std::vector<float> to_floats(std::span<const io::StoredValue> values) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), io::to_float);
  return floats;
}

}  // namespace whorl::codec::version_2
