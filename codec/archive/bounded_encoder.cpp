#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/block_grid.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/dist/ranks/collect.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/stored_reader.h>
#include <whorl/io/support/checksum.h>
#include <whorl/nn/infer/tiling.h>

#include <cfloat>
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

/// Refuses a bound that values of a type wider than float64, such as long double, miss as soon as they are read.
void require_readable(const Block& block, std::span<const double> bounds, const io::Dataset& data, Index sample) {
  for (std::size_t c = 0; c < bounds.size(); ++c) {
    for (std::size_t i = c; i < block.values.size() && block.types[c].is_rounded; i += bounds.size()) {
      const double physical = block.types[c].to_physical(block.values[i]);
      require(std::isnan(physical) || reading_error_of(physical) <= bounds[c],
              "{} in {} has a type that is wider than float64, and float64 cannot hold its value {} within {}. Give a "
              "larger bound, or convert the data to float64.",
              data.channels()[c], data.file_of(sample), physical, bounds[c]);
    }
  }
}

io::FieldType field_type_for(Precision precision, const io::StoredTypes& types) {
  if (precision == Precision::float32) return io::FieldType::float32;
  if (precision == Precision::float64) return io::FieldType::float64;
  using Kind = io::StoredType::Kind;
  const auto all_are_plain = [&](Kind kind) {
    return types.all_are([&](const io::StoredType& type) {
      const bool fits_either = type.kind == Kind::unsigned_integer && type.bytes < 8;
      return (type.kind == kind || fits_either) && !type.is_packed() && type.fill_values.empty() && !type.marks_gaps;
    });
  };
  if (all_are_plain(Kind::signed_integer)) return io::FieldType::int64;
  return all_are_plain(Kind::unsigned_integer) ? io::FieldType::uint64 : io::FieldType::extended;
}

/// A channel's smallest and largest finite values.
struct Extremes {
  long double lowest = INFINITY;
  long double highest = -INFINITY;

  void merge(const Extremes& other) {
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

/// `physical_of(value)` returns a double or a long double, whichever holds the channel's values.
template <class PhysicalOf>
Extremes extremes_of(std::span<const io::StoredValue> values, std::size_t step, const PhysicalOf& physical_of) {
  decltype(physical_of(0)) lowest = INFINITY;
  auto highest = -lowest;
  for (std::size_t i = 0; i < values.size(); i += step) {
    const auto physical = physical_of(values[i]);
    if (!std::isfinite(physical)) continue;
    lowest = std::min(lowest, physical);
    highest = std::max(highest, physical);
  }
  return {.lowest = lowest, .highest = highest};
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
      const io::StoredType& type = block.types[c];
      double value = type.is_valid(block.values[i + c]) ? type.to_physical(block.values[i + c]) : NAN;
      if (!normalization.scale.empty()) value = (value - normalization.offset[c]) / normalization.scale[c];
      values[i + c] = static_cast<float>(std::clamp(value, -1e30, 1e30));
    }
  }
  normalization.add_profile(-1, block.box, values.data());
  std::ranges::replace_if(values, [&](float value) { return std::isnan(value) || std::abs(value) > farthest; }, 0);
  std::vector<float> latent = model.autoencoder().encode_tile(Tensor::from_values(shape, values, device)).values();
  std::ranges::replace_if(latent, [](float value) { return !std::isfinite(value); }, 0);
  return latent;
}

/// Cuts the data into an encoder's blocks.
struct BlockReader {
  BlockReader(const BoundedEncoder& encoder, const io::Dataset& data)
      : encoder(encoder),
        data(data),
        grid{.field = data.common_extent(),
             .block = block_for(encoder.model.network->architecture(), data.common_extent(), encoder.block)},
        count(data.size() * volume(grid.counts())),
        stored(data) {
    encoder.model.normalization.require_fits(grid.field);
  }

  Block read(Index number, bool with_latent) const {
    const Index sample = grid.sample_of(number);
    Block result{.box = grid.box_of(number), .types = stored.types().of(sample)};
    result.values = stored.read(sample, result.box);
    require_readable(result, encoder.bounds, data, sample);
    if (with_latent) result.latent = latent_of(encoder.model, encoder.device, result);
    return result;
  }

  /// Codes a few blocks with and without the latent, and scales the saving to all the data.
  LatentChoice try_latent() const {
    const nn::Architecture& architecture = encoder.model.network->architecture();
    if (!encoder.may_use_model || !ExactDecoder::exists_for(architecture)) return {};
    const Index tried = std::clamp<Index>(ample_trial_values / (volume(grid.block) * architecture.channels),
                                          count >= 12 ? 3 : 1, std::min<Index>(count, 16));
    std::vector<Block> trials;
    trials.reserve(tried);
    Index cells = 0;
    for (Index i = 0; i < tried; ++i) {
      trials.push_back(read((2 * i + 1) * count / (2 * tried), /*with_latent=*/true));
      cells += volume(trials.back().box.size);
    }
    LatentChoice choice = choose_latent_bounds(encoder.model, encoder.bounds, trials);
    choice.saved_bytes *= static_cast<double>(data.size() * volume(grid.field)) / static_cast<double>(cells);
    return choice;
  }

  const BoundedEncoder& encoder;
  const io::Dataset& data;
  BlockGrid grid;
  Index count;
  io::StoredReader stored;
};

}  // namespace

std::vector<double> ranges_of(const io::Dataset& data, const dist::Group& group) {
  const std::size_t channels = data.channels().size();
  std::vector<Extremes> extremes(channels);
  group.agree([&] {
    const io::StoredReader reader(data);
    const Range mine = group.shard().part_of(data.size());
    Index cells = 0;
    for (Index sample = mine.first; sample < mine.end(); ++sample) cells += volume(data.extent(sample));
    ProgressMeter meter("Finding the ranges", cells);
    for (Index sample = mine.first; sample < mine.end(); ++sample) {
      const auto scan = [&](const io::Box& box) {
        const std::vector<io::StoredValue> values = reader.read(sample, box);
        for (std::size_t c = 0; c < channels; ++c) {
          const io::StoredType& type = reader.types().of(sample)[c];
          const std::span own = std::span(values).subspan(c);
          extremes[c].merge(type.is_wide_integer() ? extremes_of(own, channels,
                                                                 [&](io::StoredValue value) {
                                                                   return type.is_valid(value) ? type.to_extended(value)
                                                                                               : NAN;
                                                                 })
                                                   : extremes_of(own, channels, [&](io::StoredValue value) {
                                                       return type.is_valid(value) ? type.to_physical(value) : NAN;
                                                     }));
        }
        meter.advance(volume(box.size));
      };
      io::detail::for_each_piece({.size = data.extent(sample)}, ample_block_values / static_cast<Index>(channels),
                                 scan);
    }
  });
  const std::vector<Extremes> all = group.all_gather(extremes);
  for (std::size_t i = 0; i < all.size(); ++i) extremes[i % channels].merge(all[i]);
  std::vector<double> ranges(channels);
  std::ranges::transform(extremes, ranges.begin(), [](const Extremes& channel) {
    return static_cast<double>(std::clamp<long double>(channel.highest - channel.lowest, 0, DBL_MAX));
  });
  return ranges;
}

double BoundedEncoder::latent_saving(const io::Dataset& data) const {
  return BlockReader(*this, data).try_latent().saved_bytes;
}

BoundedEncoder::Outcome BoundedEncoder::write(const io::Dataset& data, const std::filesystem::path& path,
                                              const io::Coordinates& coordinates, const Texts& notes,
                                              const Texts& attributes, const Texts& attachments) const {
  const nn::Architecture& architecture = model.network->architecture();
  const BlockReader reader = group.agree_on([&] { return BlockReader(*this, data); });
  const BlockGrid& grid = reader.grid;
  const Index blocks = reader.count;
  Manifest manifest{.version = io::detail::format_version,
                    .model = model.fingerprint(),
                    .samples = data.size(),
                    .field = grid.field,
                    .block = grid.block,
                    .bounds = bounds,
                    .types = reader.stored.types(),
                    .coordinates = coordinates,
                    .notes = notes};
  ProgressMeter meter("Encoding", blocks);

  std::optional<io::StreamWriter> writer;
  std::string weights;
  std::vector<double> chosen(architecture.latent_channels);
  group.on_root([&] {
    writer.emplace(path, attributes);
    const LatentChoice choice = reader.try_latent();
    if (choice.bounds.empty()) return;
    if (embeds_model) weights = append_crc32(io::to_safetensors(model.to_tensors()));
    if (choice.saved_bytes > static_cast<double>(weights.size())) {
      std::ranges::copy(choice.bounds, chosen.begin());
    } else {
      weights.clear();
    }
  });
  group.broadcast_bytes(std::as_writable_bytes(std::span(chosen)));
  if (chosen.front() > 0) manifest.latent_bounds = chosen;

  const BlockCoder coder(&model, bounds, manifest.latent_bounds);
  const Index round = group.size() * grid.round(architecture.channels, group.max(kernels::cpu::max_workers()));
  Precision precision = Precision::float32;
  for (Index first = 0; first < blocks; first += round) {
    const Range part = group.shard().part_of(std::min(round, blocks - first));
    std::string mine;  // each block after its length
    group.agree([&] {
      std::vector<Block> given;
      given.reserve(part.count);
      for (Index i = 0; i < part.count; ++i)
        given.push_back(reader.read(first + part.first + i, !manifest.latent_bounds.empty()));
      for (const CodedBlock& coded : on_all_threads(part.count, [&](Index i) { return coder.encode(given[i]); })) {
        mine += to_little_endian(coded.bytes.size(), size_prefix_bytes) + coded.bytes;
        precision = std::max(precision, coded.precision);
      }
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
    meter.advance(std::min(round, blocks - first));
  }
  manifest.field_type = field_type_for(static_cast<Precision>(group.max(static_cast<int>(precision))), manifest.types);

  const bool uses_model = !manifest.latent_bounds.empty();
  group.agree([&] {
    if (!writer) return;
    manifest.model_bytes = std::ssize(weights);
    writer->append(weights);
    for (const auto& [name, bytes] : attachments) {
      manifest.attachments[name] = {.bytes = std::ssize(bytes),
                                    .checksum = io::checksum_of(std::as_bytes(std::span(bytes)))};
      writer->append(bytes);
    }
    writer->append(to_trailer(manifest));
    writer->commit();
  });
  return {.uses_model = uses_model, .field_type = manifest.field_type, .model_bytes = manifest.model_bytes};
}

}  // namespace whorl::codec
