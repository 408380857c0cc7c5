#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/block_grid.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/dist/ranks/collect.h>
#include <whorl/io/support/checksum.h>

namespace whorl::codec {

BoundedFile::BoundedFile(std::string path, io::StoredBytes bytes)
    : path_(std::move(path)), bytes_(std::move(bytes)), manifest_(read_manifest(bytes_, path_)), starts_{0} {
  for (const Index size : manifest_.block_bytes) starts_.push_back(starts_.back() + size);
}

std::optional<BoundedFile> BoundedFile::open(const std::string& path) {
  io::read_text_attributes(path);  // refuses a newer format
  std::optional<io::StoredBytes> bytes = io::StoredBytes::find(path, io::StoredBytes::stream);
  return bytes ? std::optional(BoundedFile(path, std::move(*bytes))) : std::nullopt;
}

std::string BoundedFile::embedded_model() const {
  if (manifest_.model_bytes == 0) return "";
  const std::string bytes = bytes_.read(starts_.back(), manifest_.model_bytes);
  const std::string_view model = verify_crc32(bytes).value_or("");
  require(!model.empty(), "The model in {} is damaged. Decode it with the run's folder instead.", path_);
  return std::string(model);
}

std::optional<std::string> BoundedFile::attachment(const std::string& name) const {
  Index start = starts_.back() + manifest_.model_bytes;
  for (const auto& [other, entry] : manifest_.attachments) {
    if (other == name) {
      std::string bytes = bytes_.read(start, entry.bytes);
      require(io::checksum_of(std::as_bytes(std::span(bytes))) == entry.checksum,
              "{} in {} is damaged: it does not match its checksum.", name, path_);
      return bytes;
    }
    start += entry.bytes;
  }
  return std::nullopt;
}

void BoundedFile::verify_blocks() const {
  for (std::size_t block = 0; block < manifest_.block_bytes.size(); ++block) {
    require(verify_crc32(bytes_.read(starts_[block], manifest_.block_bytes[block])).has_value(),
            "{} is damaged: block {} does not match its checksum.", path_, block);
  }
}

void BoundedFile::require_model(const nn::TrainedModel& model) const {
  if (manifest_.model != model.network_fingerprint()) model.require_fingerprint(manifest_.model, path_);
  const nn::Architecture& architecture = model.network->architecture();
  require(
      std::ssize(manifest_.bounds) == architecture.channels &&
          (manifest_.latent_bounds.empty() || std::ssize(manifest_.latent_bounds) == architecture.latent_channels) &&
          (!architecture.is_dense() ||
           (manifest_.block == architecture.dense_field && manifest_.field == manifest_.block)),
      "{} is damaged: its sizes do not fit its model.", path_);
  model.normalization.require_fits(manifest_.field);
}

void BoundedFile::decode(const nn::TrainedModel* model, Range samples, const dist::Group& group,
                         io::FieldSink* sink) const {
  require(model != nullptr || manifest_.latent_bounds.empty(), "{} needs its model.", path_);
  if (model != nullptr) require_model(*model);
  const BlockCoder coder(model, manifest_.bounds, manifest_.latent_bounds);
  const BlockGrid grid{.field = manifest_.field, .block = manifest_.block};
  const Index channels = std::ssize(manifest_.bounds);
  const Index end = samples.end() * volume(grid.counts());
  const Index round = group.size() * grid.round(channels, group.max(kernels::cpu::max_workers()));
  ProgressMeter meter("Decoding", samples.count * volume(grid.counts()));
  for (Index first = samples.first * volume(grid.counts()); first < end; first += round) {
    const auto blocks_of = [&](int rank) {
      const Range part = Shard{.index = rank, .count = group.size()}.part_of(std::min(round, end - first));
      return Range{.first = first + part.first, .count = part.count};
    };
    const auto decode_block = [&](Index i) {
      const Index number = blocks_of(group.rank()).first + i;
      const Index sample = grid.sample_of(number);
      return coder.decode(bytes_.read(starts_[number], manifest_.block_bytes[number]), grid.box_of(number),
                          manifest_.types.of(sample), fmt::format("Sample {} of {}", sample, path_), manifest_.version);
    };
    const auto write_block = [&](Index number, std::span<const io::StoredValue> values) {
      const Index sample = grid.sample_of(number);
      if (manifest_.version > 1) {
        sink->write_stored(sample - samples.first, grid.box_of(number), values, manifest_.types.of(sample));
      } else {
        sink->write(sample - samples.first, grid.box_of(number), to_floats(values));
      }
    };
    std::vector<io::StoredValue> to_send;
    group.agree([&] {
      Index number = blocks_of(group.rank()).first;
      for (const auto& values : on_all_threads(blocks_of(group.rank()).count, decode_block)) {
        if (group.is_root()) {
          write_block(number++, values);
        } else {
          to_send.insert(to_send.end(), values.begin(), values.end());
        }
      }
    });
    dist::collect(group, to_send, [&](int rank, std::span<const io::StoredValue> values) {
      for (Index number = blocks_of(rank).first; number < blocks_of(rank).end(); ++number) {
        const Index count = volume(grid.box_of(number).size) * channels;
        write_block(number, values.first(count));
        values = values.subspan(count);
      }
    });
    meter.advance(std::min(round, end - first));
  }
  group.on_root([&] { sink->commit(); });
}

}  // namespace whorl::codec
