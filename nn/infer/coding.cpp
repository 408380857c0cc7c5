#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/dist/ranks/collect.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/nn/infer/inference.h>
#include <whorl/nn/infer/tiling.h>
#include <whorl/nn/models/receptive_field.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

/// Larger tiles would take more memory and save little.
constexpr Index ample_tile_values = Index{1} << 23;

/// Encodes or decodes one data set.
class Coder {
 public:
  Coder(const Coding& coding, io::Dataset data, const Extent& field, bool encodes, io::FieldWriter* writer)
      : coding_(coding),
        architecture_(coding.model.network->architecture()),
        data_(std::move(data)),
        encodes_(encodes),
        margin_(encodes ? receptive_field_of(architecture_).encoder : receptive_field_of(architecture_).decoder),
        tiling_{.field = field,
                .stride = architecture_.stride,
                .periodic = architecture_.periodic,
                .margin = margin_.value_or(0)},
        writer_(writer) {}

  void run() {
    const NoGradient no_gradient;
    require(margin_ || !coding_.tile, "{} Leave out {}.", why_whole(), "tile"_option);
    coding_.model.normalization.require_fits(tiling_.field);
    if (margin_) choose_tiles();
    try {
      tiling_.count() == 1 ? write_batches() : write_tiles();
    } catch (const OutOfMemory& error) {
      fail<OutOfMemory>("{} {}", error.what(),
                        margin_ ? fmt::format("{} can set smaller tiles.", "tile"_option) : why_whole());
    }
    coding_.group.on_root([&] { writer_->commit(); });
  }

 private:
  std::string why_whole() const {
    if (!architecture_.layers.empty())
      return fmt::format("A model of {} is not tiled, so it needs room for a whole field.", "layers"_option);
    return fmt::format(
        "The {} of {}{} cannot be tiled exactly, since it depends on the size of the field, so it needs room for a "
        "whole one.",
        encodes_ ? "encoder" : "decoder", architecture_.model,
        architecture_.is_dense() ? fmt::format(" with a {}", "latent-size"_option) : "");
  }

  io::Normalization normalization() const { return encodes_ ? coding_.model.normalization : io::Normalization(); }
  io::Box input_of(const io::Box& latent) const { return encodes_ ? tiling_.in_field(latent) : latent; }
  io::Box output_of(const io::Box& latent) const { return encodes_ ? latent : tiling_.in_field(latent); }
  Shape input_shape(const io::Box& latent) const {
    return Shape::of(1, input_of(latent).size, std::ssize(data_.channels()));
  }

  Tensor apply(const Tensor& input, const io::Box& latent) const {
    Autoencoder& network = coding_.model.autoencoder();
    return encodes_ ? network.encode(input) : network.decode(input, tiling_.in_field(latent).size);
  }

  std::vector<float> stored_values(const Tensor& output, const io::Box& box) const {
    std::vector<float> values = output.values();
    const Index size = output.shape().with_samples(1).size();
    for (Index first = 0; first < output.size() && !encodes_; first += size)
      coding_.model.normalization.restore(std::span(values).subspan(first, size), box);
    return values;
  }

  /// Half the memory is left for the copies that are read and written.
  bool tile_fits() const {
    Pool& pool = Pool::of(coding_.device);
    const std::size_t limit = pool.limit();
    pool.set_limit(limit / 2);
    bool fits = true;
    try {
      const DryRun dry_run;
      const Tensor read_ahead = Tensor::empty(input_shape(tiling_.largest()), coding_.device);
      apply(read_ahead.sibling(read_ahead.shape()), tiling_.largest());
    } catch (const OutOfMemory&) {
      fits = false;
    }
    pool.set_limit(limit);
    pool.trim();
    return fits;
  }

  void choose_tiles() {
    if (const std::optional<Extent>& tile = coding_.tile) {
      tiling_.resize(*tile);
      return;
    }
    const auto is_ample = [&] {
      return volume(tiling_.in_field(tiling_.largest()).size) * architecture_.channels > ample_tile_values;
    };
    while (is_ample() && tiling_.halve(16 * tiling_.margin)) {
    }
    while (coding_.group.max(tile_fits() ? 0 : 1) > 0 && tiling_.halve(tiling_.margin)) {
    }
  }

  void write_piece(Index sample, const io::Box& box, std::span<const float> values) const {
    require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
            "The model overflows on sample {}, from {}. Is that in the units of the training data?", sample,
            data_.file_of(sample));
    writer_->write(sample, box, values);
  }

  void write_batches() const {
    std::vector<float> mine;
    const auto write_batch = [&](Range batch) {
      collect(coding_.group, mine, [&](int rank, std::span<const float> values) {
        const Range part = Shard{.index = rank, .count = coding_.group.size()}.part_of(batch.count);
        const Index size = std::ssize(values) / part.count;
        for (Index i = 0; i < part.count; ++i) {
          write_piece(batch.first + part.first + i, output_of(tiling_.interior(0)), values.subspan(i * size, size));
        }
      });
    };
    for_each_batch(
        {.data = data_,
         .normalization = normalization(),
         .device = coding_.device,
         .group = coding_.group,
         .values_per_sample = volume(tiling_.field) * architecture_.channels},
        [&](const io::Batch& batch) {
          mine = stored_values(apply(batch.input, tiling_.interior(0)), {.size = tiling_.field});
        },
        write_batch);
  }

  std::vector<float> compute_tile(Index sample, Index tile) const {
    const io::Box outer = tiling_.with_margin(tile);
    Tensor input = Tensor::empty(input_shape(outer));
    io::detail::gather_cells(
        data_, sample, encodes_ ? tiling_.picks_in_field(outer) : io::detail::wrapped_indices(outer, tiling_.latent()),
        normalization(), input.data());
    std::replace_if(input.data(), input.data() + input.size(), [](float value) { return std::isnan(value); }, 0);
    if (coding_.device.is_cuda()) input = input.to(coding_.device);

    const io::Box interior = output_of(tiling_.interior(tile));
    const Extent margin = each_axis([&](int axis) { return interior.origin[axis] - output_of(outer).origin[axis]; });
    return stored_values(crop(apply(input, outer), margin, interior.size), interior);
  }

  void write_tiles() const {
    const Index tiles = tiling_.count();
    Extent last_size{};
    for (Index first = 0; first < data_.size() * tiles; first += coding_.group.size()) {
      std::vector<float> mine;
      coding_.group.agree([&] {
        const Index piece = first + coding_.group.rank();
        if (piece >= data_.size() * tiles) return;
        // The pool would keep a set of blocks for each size.
        if (const Extent size = tiling_.in_field(tiling_.with_margin(piece % tiles)).size;
            std::exchange(last_size, size) != size) {
          Pool::of(coding_.device).trim();
          Pool::of(Device::cpu()).trim();
        }
        mine = compute_tile(piece / tiles, piece % tiles);
      });
      collect(coding_.group, mine, [&](int rank, std::span<const float> values) {
        write_piece((first + rank) / tiles, output_of(tiling_.interior((first + rank) % tiles)), values);
      });
    }
  }

  const Coding& coding_;
  const Architecture& architecture_;
  io::Dataset data_;
  bool encodes_;
  std::optional<Index> margin_;
  Tiling tiling_;
  io::FieldWriter* writer_;
};

}  // namespace

void Coding::encode(const io::Dataset& fields, io::FieldWriter* writer) const {
  Coder(*this, fields, fields.common_extent(), /*encodes=*/true, writer).run();
}

void Coding::decode(const io::Dataset& latents, const Extent& field_size, io::FieldWriter* writer) const {
  Coder(*this, latents, field_size, /*encodes=*/false, writer).run();
}

}  // namespace whorl::nn
