#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/dist/ranks/collect.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/nn/infer/inference.h>
#include <whorl/nn/infer/periodicity.h>
#include <whorl/nn/infer/tiled_model.h>
#include <whorl/nn/models/conditions.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

io::Conditioning conditioning_of(const Coding& coding, Operation operation) {
  io::Conditioning conditioning = coding.model.task().conditioning;
  if (operation == Operation::encode) return conditioning;
  for (io::Parameter& parameter : conditioning.parameters)
    parameter.name = coding.parameter_prefix + parameter.name.substr(parameter.name.starts_with('/') ? 1 : 0);
  return conditioning;
}

/// Encodes or decodes one data set.
class Coder {
 public:
  Coder(const Coding& coding, io::Dataset data, Operation operation, const Extent& field, const io::AxisSet& periodic,
        io::FieldSink* writer)
      : coding_(coding),
        data_(std::move(data)),
        conditions_(
            coding.group.agree_on([&] { return io::detail::Conditions(data_, conditioning_of(coding, operation)); })),
        encodes_(operation == Operation::encode),
        model_(coding.model, {.operation = operation,
                              .field = field,
                              .periodic = periodic,
                              .device = coding.device,
                              .tile = coding.tile,
                              .group = coding.group}),
        meter_(encodes_ ? "Encoding" : "Decoding", data_.size() * model_.tiles().count()),
        writer_(writer) {}

  void run() {
    coding_.model.normalization.require_fits(model_.options().field);
    model_.takes_batches() ? write_batches() : write_tiles();
    coding_.group.on_root([&] { writer_->commit(); });
  }

 private:
  /// Returns a box of the output for each of the source's samples, as it is stored.
  std::vector<float> stored_values(const FieldSource& source, const io::Box& box) const {
    const Tensor output = model_.compute(source, box);
    std::vector<float> values = output.values();
    const Index size = output.shape().with_samples(1).size();
    for (Index first = 0; first < output.size() && !encodes_ && !coding_.decodes_normalized; first += size)
      coding_.model.normalization.restore(std::span(values).subspan(first, size), box);
    return values;
  }

  void write_piece(Index sample, const io::Box& box, std::span<const float> values) {
    require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
            "The model overflows on sample {}, from {}. Is that in the units of the training data?", sample,
            data_.file_of(sample));
    writer_->write(sample, box, values);
    meter_.advance();
  }

  void write_batches() {
    const io::Box whole = model_.tiles().cells(0);
    std::vector<float> mine;
    const auto write_batch = [&](Range batch) {
      collect(coding_.group, mine, [&](int rank, std::span<const float> values) {
        const Range part = Shard{.index = rank, .count = coding_.group.size()}.part_of(batch.count);
        const Index size = std::ssize(values) / part.count;
        for (Index i = 0; i < part.count; ++i)
          write_piece(batch.first + part.first + i, whole, values.subspan(i * size, size));
      });
    };
    for_each_batch(
        {.data = data_,
         .normalization = encodes_ ? coding_.model.normalization : io::Normalization(),
         .device = coding_.device,
         .group = coding_.group,
         .conditioning = conditions_.conditioning(),
         .values_per_sample = volume(model_.options().field) * std::ssize(coding_.model.channels)},
        [&](const io::Batch& batch) {
          mine =
              stored_values(model_.source(Conditions::of(batch, conditions_.conditioning()).after(batch.input)), whole);
        },
        write_batch);
  }

  void write_tiles() {
    const Tiling& tiling = model_.tiles();
    const Index tiles = tiling.count();
    for (Index first = 0; first < data_.size() * tiles; first += coding_.group.size()) {
      std::vector<float> mine;
      coding_.group.agree([&] {
        const Index piece = first + coding_.group.rank();
        if (piece < data_.size() * tiles)
          mine = stored_values(model_.conditioned(model_.source(data_, piece / tiles), conditions_, piece / tiles),
                               tiling.cells(piece % tiles));
      });
      collect(coding_.group, mine, [&](int rank, std::span<const float> values) {
        write_piece((first + rank) / tiles, tiling.cells((first + rank) % tiles), values);
      });
    }
  }

  const Coding& coding_;
  io::Dataset data_;
  io::detail::Conditions conditions_;
  bool encodes_;
  TiledModel model_;
  ProgressMeter meter_;
  io::FieldSink* writer_;
};

io::AxisSet agreed_periodic_axes(const Coding& coding, const io::Dataset& fields) {
  io::AxisSet periodic{};
  coding.group.on_root([&] { periodic = periodic_axes(coding.model, fields); });
  return coding.group.broadcast(periodic);
}

}  // namespace

Shape Coding::latent_shape(const io::Dataset& fields) const {
  return latent_shape_of(model.network->architecture(),
                         Shape::of(fields.size(), fields.common_extent(), std::ssize(fields.channels())),
                         agreed_periodic_axes(*this, fields));
}

void Coding::encode(const io::Dataset& fields, io::FieldSink* writer) const {
  const Extent field = fields.common_extent();
  Coder(*this, fields, Operation::encode, field, agreed_periodic_axes(*this, fields), writer).run();
}

void Coding::decode(const io::Dataset& latents, const Extent& field_size, io::FieldSink* writer) const {
  const io::AxisSet periodic = wrapped_in_latent(model.network->architecture(), field_size, latents.common_extent());
  Coder(*this, latents, Operation::decode, field_size, periodic, writer).run();
}

}  // namespace whorl::nn
