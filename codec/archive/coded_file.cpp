#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/codec/version_2/block_decoder.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/dist/ranks/collect.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/support/checksum.h>

namespace whorl::codec {
namespace {

using DecodeBlock = std::function<Frames(std::string_view bytes, Index number, const std::string& source)>;

DecodeBlock decoder_for(const Manifest& manifest, const nn::TrainedModel* model) {
  const BlockGrid& grid = manifest.grid;
  if (manifest.version < 3) {
    return
        [&, decoder = version_2::BlockDecoder(model, manifest.target.bounds, manifest.latent_bounds, manifest.version)](
            std::string_view bytes, Index number, const std::string& source) {
          Frames frames;
          frames.push_back(
              decoder.decode(bytes, grid.box_of(number), manifest.types.of(grid.samples_of(number).first), source));
          return frames;
        };
  }
  return [&, latents = manifest.needs_model() ? std::optional<LatentCoder>(*model) : std::nullopt](
             std::string_view bytes, Index number, const std::string& source) {
    const Range samples = grid.samples_of(number);
    return decode_block(bytes, grid.box_of(number), samples.count, manifest.types.of(samples.first),
                        latents ? &*latents : nullptr, source);
  };
}

std::string name_of(Range samples, const std::string& path) {
  if (samples.count == 1) return fmt::format("Sample {} of {}", samples.first, path);
  return fmt::format("A block of the samples {}:{} of {}", samples.first, samples.end(), path);
}

}  // namespace

CodedFile::CodedFile(std::string path, io::StoredBytes bytes)
    : path_(std::move(path)), bytes_(std::move(bytes)), manifest_(read_manifest(bytes_, path_)), starts_{0} {
  for (const Index size : manifest_.block_bytes) starts_.push_back(starts_.back() + size);
}

std::optional<CodedFile> CodedFile::open(const std::string& path) {
  io::read_text_attributes(path);  // refuses a newer format
  std::optional<io::StoredBytes> bytes = io::StoredBytes::find(path, io::StoredBytes::stream);
  return bytes ? std::optional(CodedFile(path, std::move(*bytes))) : std::nullopt;
}

std::string CodedFile::embedded_model() const {
  if (manifest_.model_bytes == 0) return "";
  const std::string bytes = bytes_.read(starts_.back(), manifest_.model_bytes);
  const std::string_view model = verify_crc32(bytes).value_or("");
  require(!model.empty(), "The model in {} is damaged. Decode it with the run's folder instead.", path_);
  return manifest_.version > 2 ? io::unpack_bytes(model, path_) : std::string(model);
}

std::optional<std::string> CodedFile::attachment(const std::string& name) const {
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

void CodedFile::verify_blocks() const {
  for (std::size_t block = 0; block < manifest_.block_bytes.size(); ++block) {
    require(verify_crc32(bytes_.read(starts_[block], manifest_.block_bytes[block])).has_value(),
            "{} is damaged: block {} does not match its checksum.", path_, block);
  }
}

void CodedFile::require_model(const nn::TrainedModel& model) const {
  if (manifest_.model != model.network_fingerprint()) model.require_fingerprint(manifest_.model, path_);
  const nn::Architecture& architecture = model.network->architecture();
  require(
      manifest_.channels == architecture.channels && (manifest_.version < 3 || nn::has_prior(architecture)) &&
          (manifest_.latent_bounds.empty() || std::ssize(manifest_.latent_bounds) == architecture.latent_channels) &&
          (!architecture.is_dense() ||
           (manifest_.grid.block == architecture.dense_field && manifest_.grid.field == manifest_.grid.block)),
      "{} is damaged: its sizes do not fit its model.", path_);
  model.normalization.require_fits(manifest_.grid.field);
}

std::vector<Frames> CodedFile::decode_blocks(const nn::TrainedModel* model, std::span<const Index> numbers) const {
  const DecodeBlock decode_block = decoder_for(manifest_, model);
  return on_all_threads(std::ssize(numbers), [&](Index i) {
    const Index number = numbers[i];
    return decode_block(bytes_.read(starts_[number], manifest_.block_bytes[number]), number,
                        name_of(manifest_.grid.samples_of(number), path_));
  });
}

void CodedFile::decode(const nn::TrainedModel* model, Range samples, const dist::Group& group,
                       io::FieldSink* sink) const {
  require(model != nullptr || !manifest_.needs_model(), "{} needs its model.", path_);
  if (model != nullptr && manifest_.needs_model()) require_model(*model);
  const DecodeBlock decode_block = decoder_for(manifest_, model);
  const BlockGrid& grid = manifest_.grid;
  const Range blocks = grid.blocks_of(samples);
  const Index round = group.size() * grid.round(manifest_.channels, group.max(kernels::cpu::max_workers()));
  const auto write_frame = [&](Index number, Index frame, std::span<const io::StoredValue> values) {
    const Index sample = grid.samples_of(number).first + frame;
    if (sample < samples.first || sample >= samples.end()) return;
    if (manifest_.version > 1) {
      sink->write_stored(sample - samples.first, grid.box_of(number), values, manifest_.types.of(sample));
    } else {
      sink->write(sample - samples.first, grid.box_of(number), version_2::to_floats(values));
    }
  };

  ProgressMeter meter("Decoding", blocks.count);
  // The root writes one round's blocks while its other threads decode the next.
  std::vector<Frames> unwritten;
  Index first_unwritten = 0;
  const auto write_unwritten = [&] {
    for (Index i = 0; i < std::ssize(unwritten); ++i) {
      const Frames frames = std::move(unwritten[i]);
      for (Index frame = 0; frame < std::ssize(frames); ++frame) write_frame(first_unwritten + i, frame, frames[frame]);
    }
  };
  for (Index first = blocks.first; first < blocks.end(); first += round) {
    const auto blocks_of = [&](int rank) {
      const Range part = Shard{.index = rank, .count = group.size()}.part_of(std::min(round, blocks.end() - first));
      return Range{.first = first + part.first, .count = part.count};
    };
    const Range mine = blocks_of(group.rank());
    std::vector<io::StoredValue> to_send;
    group.agree([&] {
      const auto decode_own = [&](Index i) {
        const Index number = mine.first + i;
        return decode_block(bytes_.read(starts_[number], manifest_.block_bytes[number]), number,
                            name_of(grid.samples_of(number), path_));
      };
      unwritten = on_all_threads(mine.count, decode_own, write_unwritten);
      first_unwritten = mine.first;
      if (group.is_root()) return;
      for (const Frames& frames : std::exchange(unwritten, {})) {
        for (const std::vector<io::StoredValue>& frame : frames)
          to_send.insert(to_send.end(), frame.begin(), frame.end());
      }
    });
    dist::collect(group, to_send, [&](int rank, std::span<const io::StoredValue> values) {
      for (Index number = blocks_of(rank).first; number < blocks_of(rank).end(); ++number) {
        const Index count = volume(grid.box_of(number).size) * manifest_.channels;
        for (Index frame = 0; frame < grid.samples_of(number).count; ++frame, values = values.subspan(count))
          write_frame(number, frame, values.first(count));
      }
    });
    meter.advance(std::min(round, blocks.end() - first));
  }
  group.on_root([&] {
    write_unwritten();
    sink->commit();
  });
}

}  // namespace whorl::codec
