#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/block_grid.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/collect.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/nn/infer/tiling.h>

#include <cmath>

namespace whorl::codec {
namespace {

constexpr Index ample_block_values = Index{1} << 20;
constexpr Index ample_trial_values = Index{1} << 16;
constexpr int size_prefix_bytes = 8;

/// A multiple of the stride, so that only a field's own edges are padded.
Extent block_for(const nn::Architecture& architecture, const Extent& field, const std::optional<Extent>& wanted) {
  nn::Tiling tiling{.field = field, .stride = architecture.stride};
  if (wanted) tiling.resize(*wanted);
  const auto cells = [&] { return tiling.in_field(tiling.interior(0)).size; };
  while (!wanted && volume(cells()) * architecture.channels > ample_block_values && tiling.halve(2)) {
  }
  return cells();
}

double excess_rounding(std::span<const double> values, std::span<const double> bounds) {
  double largest = 0;
  for (std::size_t i = 0; i < values.size(); i += bounds.size()) {
    for (std::size_t c = 0; c < bounds.size(); ++c) {
      const double rounding = std::abs(values[i + c] - static_cast<float>(values[i + c]));
      if (rounding > bounds[c]) largest = std::max(largest, rounding);
    }
  }
  return largest;
}

/// The latent only has to be finite. An inaccurate latent costs bytes, but the residuals still enforce the bound.
std::vector<float> latent_of(const nn::TrainedModel& model, Device device, const Block& block) {
  const NoGradient no_gradient;
  const io::Normalization& normalization = model.normalization;
  const Shape shape = Shape::of(1, block.box.size, std::ssize(model.channels));
  const double farthest = normalization.scale.empty() ? 1e6 : 100;  // an outlier would spoil its neighbours
  std::vector<float> values(shape.size());
  for (Index i = 0; i < shape.size(); i += shape.c) {
    for (Index c = 0; c < shape.c; ++c) {
      const double value = block.values[i + c];
      values[i + c] =
          static_cast<float>(normalization.scale.empty()
                                 ? value
                                 : std::clamp((value - normalization.offset[c]) / normalization.scale[c], -1e30, 1e30));
    }
  }
  normalization.add_profile(-1, block.box, values.data());
  std::ranges::replace_if(values, [&](float value) { return std::isnan(value) || std::abs(value) > farthest; }, 0);
  std::vector<float> latent = model.autoencoder().encode(Tensor::from_values(shape, values, device)).values();
  std::ranges::replace_if(latent, [](float value) { return !std::isfinite(value); }, 0);
  return latent;
}

}  // namespace

std::vector<double> ranges_of(const io::Dataset& data, const dist::Group& group) {
  const std::size_t channels = data.channels().size();
  std::vector<io::Moments> extremes(channels);
  group.agree([&] {
    const Range mine = group.shard().part_of(data.size());
    for (Index sample = mine.first; sample < mine.end(); ++sample) {
      io::detail::for_each_piece(
          {.size = data.extent(sample)}, ample_block_values / static_cast<Index>(channels), [&](const io::Box& box) {
            const std::vector<double> values = data.read_as_stored(sample, box);
            for (std::size_t i = 0; i < values.size(); ++i) {
              if (!std::isfinite(values[i])) continue;
              io::Moments& channel = extremes[i % channels];
              channel = {.count = 1, .min = std::min(channel.min, values[i]), .max = std::max(channel.max, values[i])};
            }
          });
    }
  });
  const std::vector<io::Moments> all = group.all_gather(extremes);
  for (std::size_t i = 0; i < all.size(); ++i) extremes[i % channels].merge(all[i]);
  std::vector<double> ranges(channels);
  std::ranges::transform(extremes, ranges.begin(),
                         [](const io::Moments& channel) { return std::max(channel.max - channel.min, 0.0); });
  return ranges;
}

BoundedEncoder::Outcome BoundedEncoder::write(const io::Dataset& data, const std::filesystem::path& path,
                                              const io::Coordinates& coordinates, const Texts& notes,
                                              const Texts& attributes) const {
  const nn::Architecture& architecture = model.network->architecture();
  const Extent field = data.common_extent();
  model.normalization.require_fits(field);
  const BlockGrid grid{.field = field, .block = block_for(architecture, field, block)};
  const Index blocks = data.size() * volume(grid.counts());
  Manifest manifest{.model = model.fingerprint(),
                    .samples = data.size(),
                    .field = field,
                    .block = grid.block,
                    .bounds = bounds,
                    .coordinates = coordinates,
                    .notes = notes};
  double rounding = 0;
  const auto read = [&](Index number, bool with_latent) {
    Block result{.box = grid.box_of(number)};
    result.values = data.read_as_stored(grid.sample_of(number), result.box);
    rounding = std::max(rounding, excess_rounding(result.values, bounds));
    if (with_latent) result.latent = latent_of(model, device, result);
    return result;
  };

  std::optional<io::StreamWriter> writer;
  std::vector<double> chosen(architecture.latent_channels);
  group.on_root([&] {
    writer.emplace(path, attributes);
    if (!ExactDecoder::exists_for(architecture)) return;
    const Index count = std::clamp<Index>(ample_trial_values / (volume(grid.block) * architecture.channels),
                                          blocks >= 12 ? 3 : 1, std::min<Index>(blocks, 16));
    std::vector<Block> trials;
    trials.reserve(count);
    for (Index i = 0; i < count; ++i) trials.push_back(read((2 * i + 1) * blocks / (2 * count), /*with_latent=*/true));
    std::ranges::copy(choose_latent_bounds(model, bounds, trials), chosen.begin());
  });
  group.broadcast_bytes(std::as_writable_bytes(std::span(chosen)));
  if (chosen.front() > 0) manifest.latent_bounds = chosen;

  const BlockCoder coder(&model, bounds, manifest.latent_bounds);
  const Index round = group.size() * grid.round(architecture.channels, group.max(kernels::cpu::max_workers()));
  for (Index first = 0; first < blocks; first += round) {
    const Range part = group.shard().part_of(std::min(round, blocks - first));
    std::string mine;  // each block after its length
    group.agree([&] {
      std::vector<Block> given;
      given.reserve(part.count);
      for (Index i = 0; i < part.count; ++i)
        given.push_back(read(first + part.first + i, !manifest.latent_bounds.empty()));
      for (const std::string& bytes : on_all_threads(part.count, [&](Index i) { return coder.encode(given[i]); }))
        mine += to_little_endian(bytes.size(), size_prefix_bytes) + bytes;
    });
    dist::collect(group, mine, [&](int /*rank*/, std::span<const char> received) {
      for (std::string_view rest(received.data(), received.size()); !rest.empty() && writer;) {
        const std::string_view bytes =
            rest.substr(size_prefix_bytes, from_little_endian(rest.substr(0, size_prefix_bytes)));
        writer->append(bytes);
        manifest.block_bytes.push_back(std::ssize(bytes));
        rest.remove_prefix(size_prefix_bytes + bytes.size());
      }
    });
  }

  group.agree([&] {
    if (!writer) return;
    const std::string weights = embeds_model ? append_crc32(io::to_safetensors(model.to_tensors())) : "";
    manifest.model_bytes = std::ssize(weights);
    writer->append(weights + to_trailer(manifest));
    writer->commit();
  });
  return {.uses_model = !manifest.latent_bounds.empty(),
          .excess_rounding = std::ranges::max(group.all_gather(std::vector{rounding}))};
}

}  // namespace whorl::codec
