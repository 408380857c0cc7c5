#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/block_grid.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/collect.h>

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

void BoundedFile::require_model(const nn::TrainedModel& model) const {
  model.require_fingerprint(manifest_.model, path_);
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
                         io::FieldWriter* writer) const {
  require(model != nullptr || manifest_.latent_bounds.empty(), "{} needs its model.", path_);
  if (model != nullptr) require_model(*model);
  const BlockCoder coder(model, manifest_.bounds, manifest_.latent_bounds);
  const BlockGrid grid{.field = manifest_.field, .block = manifest_.block};
  const Index channels = std::ssize(manifest_.bounds);
  const Index end = samples.end() * volume(grid.counts());
  const Index round = group.size() * grid.round(channels, group.max(kernels::cpu::max_workers()));
  for (Index first = samples.first * volume(grid.counts()); first < end; first += round) {
    const auto blocks_of = [&](int rank) {
      const Range part = Shard{.index = rank, .count = group.size()}.part_of(std::min(round, end - first));
      return Range{.first = first + part.first, .count = part.count};
    };
    const auto decode_block = [&](Index i) {
      const Index number = blocks_of(group.rank()).first + i;
      return coder.decode(bytes_.read(starts_[number], manifest_.block_bytes[number]), grid.box_of(number),
                          fmt::format("Sample {} of {}", grid.sample_of(number), path_));
    };
    std::vector<float> mine;
    group.agree([&] {
      for (const std::vector<float>& values : on_all_threads(blocks_of(group.rank()).count, decode_block))
        mine.insert(mine.end(), values.begin(), values.end());
    });
    dist::collect(group, mine, [&](int rank, std::span<const float> values) {
      for (Index number = blocks_of(rank).first; number < blocks_of(rank).end(); ++number) {
        const io::Box box = grid.box_of(number);
        writer->write(grid.sample_of(number) - samples.first, box, values.first(volume(box.size) * channels));
        values = values.subspan(volume(box.size) * channels);
      }
    });
  }
  group.on_root([&] { writer->commit(); });
}

}  // namespace whorl::codec
