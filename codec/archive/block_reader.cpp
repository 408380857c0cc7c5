#include <whorl/codec/archive/block_reader.h>
#include <whorl/core/autograd.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/nn/infer/tiling.h>

namespace whorl::codec {
namespace {

/// One sample is decoded with all the frames of its blocks, so they must be few where it is large.
constexpr Index ample_block_values = Index{1} << 20;
/// Damage to a block costs all its frames, so it has no more than this unless it would be tiny.
constexpr Index ample_frames = 128;
/// A series in time gets so many frames even if its blocks then hold up to twice the ample values.
constexpr Index least_frames_in_time = 4;

/// Whether a sample's spread is far from that of the one before. Predicting one from the other would then cost bytes.
bool changes_scale(std::span<const double> spreads, const io::Dataset& data, Index sample) {
  const Index channels = std::ssize(data.channels());
  for (Index i = sample * channels; i < (sample + 1) * channels && !spreads.empty(); ++i) {
    const auto [least, most] = std::minmax(spreads[i], spreads[i - channels]);
    if (most > 256 * least) return true;
  }
  return false;
}

BlockGrid grid_for(const io::Dataset& data, const io::StoredTypes& types, const Extent& stride,
                   const std::optional<Extent>& tile, std::span<const double> spreads) {
  const Index least_frames = io::detail::Timeline(data, least_frames_in_time).windows() > 0 ? least_frames_in_time : 1;
  // A multiple of the stride, so that the model pads only a field's own edges.
  nn::Tiling tiling{.field = data.common_extent(), .stride = stride};
  if (tile) tiling.resize(*tile);
  const auto values = [&] { return volume(tiling.cells(0).size) * std::ssize(data.channels()); };
  while (!tile && values() * std::min<Index>(least_frames, 2) > ample_block_values && tiling.halve(2)) {
  }
  const Index most_frames = std::clamp<Index>((Index{1} << 15) / values(), ample_frames, 1024);
  const Index frames =
      std::clamp(ample_block_values / values(), values() <= ample_block_values ? least_frames : 1, most_frames);

  // The samples of a group have the same types, and the groups of such samples have nearly the same length.
  BlockGrid grid{.field = tiling.field, .block = tiling.cells(0).size};
  for (Index first = 0, end = 0; first < data.size(); first = end) {
    while (end < data.size() && types.of(end) == types.of(first) &&
           (end == first || !changes_scale(spreads, data, end)))
      ++end;
    const Index groups = divide_up(end - first, frames);
    for (Index i = 1; i <= groups; ++i) grid.group_starts.push_back(first + i * (end - first) / groups);
  }
  return grid;
}

/// Writes what the network sees of a frame. An outlier would spoil its neighbours, and is left to the other methods.
void normalize(const io::Normalization& normalization, const Block& block, std::span<const io::StoredValue> frame,
               std::span<float> values) {
  const std::size_t channels = block.types.size();
  for (std::size_t c = 0; c < channels; ++c) {
    const io::StoredType& type = block.types[c];
    const double offset = normalization.scale.empty() ? 0 : normalization.offset[c];
    const double factor = normalization.scale.empty() ? 1 : 1 / normalization.scale[c];
    for (std::size_t i = c; i < frame.size(); i += channels)
      values[i] = type.is_valid(frame[i])
                      ? static_cast<float>(std::clamp((type.to_physical(frame[i]) - offset) * factor, -1e30, 1e30))
                      : NAN;
  }
  normalization.add_profile(-1, block.box, values.data());
  const float farthest = normalization.scale.empty() ? 1e6 : 100;
  std::ranges::replace_if(values, [&](float value) { return std::isnan(value) || std::abs(value) > farthest; }, 0);
}

}  // namespace

BlockReader::BlockReader(const io::Dataset& data, const nn::TrainedModel* model, const std::optional<Extent>& tile,
                         std::span<const double> spreads)
    : model_(model),
      stored_(data),
      grid_(grid_for(data, stored_.types(), model != nullptr ? model->network->architecture().stride : cube(3, 1), tile,
                     spreads)) {
  if (model != nullptr) model->normalization.require_fits(grid_.field);
}

Block BlockReader::read(Index number) const {
  const Range samples = grid_.samples_of(number);
  Block block{.box = grid_.box_of(number), .types = types().of(samples.first)};
  for (Index sample = samples.first; sample < samples.end(); ++sample)
    block.frames.push_back(stored_.read(sample, block.box));
  return block;
}

// The latent only has to be finite. An inaccurate one costs bytes, but the encoder measures what is restored.
void BlockReader::add_latents(Block& block, Device device) const {
  const NoGradient no_gradient;
  const Shape frame = Shape::of(1, block.box.size, std::ssize(block.types));
  const Index at_once = std::max<Index>(ample_block_values / 4 / frame.size(), 1);
  for (Index first = 0; first < std::ssize(block.frames); first += at_once) {
    const Shape shape = frame.with_samples(std::min(at_once, std::ssize(block.frames) - first));
    std::vector<float> values(shape.size());
    kernels::cpu::parallel_tasks(shape.n, [&](Index i, int /*worker*/) {
      normalize(model_->normalization, block, block.frames[first + i],
                std::span(values).subspan(i * frame.size(), frame.size()));
    });
    const std::vector<float> latents =
        model_->autoencoder().encode_tile(Tensor::from_values(shape, values, device)).values();
    block.latents.insert(block.latents.end(), latents.begin(), latents.end());
  }
  std::ranges::replace_if(block.latents, [](float value) { return !std::isfinite(value); }, 0);
}

}  // namespace whorl::codec
