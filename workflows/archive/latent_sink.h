// Turns what a model decodes from plain latents into the values of the output.
#pragma once

#include <whorl/io/restore/invalid_cells.h>
#include <whorl/io/select/normalization.h>
#include <whorl/io/write/field_sink.h>

#include <optional>

namespace whorl::workflows {

/// Whether float32 would blur the fluctuations of a channel, because its mean is so much larger.
bool needs_float64(const io::Normalization& normalization);

/// Takes normalised values, and passes on physical ones with the masked cells put back.
class LatentSink final : public io::FieldSink {
 public:
  /// With `types`, the values are rounded to those types, and masked cells get the source's own values. Without, they
  /// get NaN unless they hold a number. `mask` and `types` number the samples from the archive's first, which is
  /// `first_sample` before the sink's.
  LatentSink(io::FieldSink& output, const io::Normalization& normalization,
             std::optional<io::detail::InvalidCells> mask, const io::StoredTypes* types, Index first_sample)
      : output_(output),
        normalization_(normalization),
        mask_(std::move(mask)),
        types_(types),
        first_sample_(first_sample) {}

  void write(Index sample, const io::Box& box, std::span<const float> values) override;
  void write_stored(Index sample, const io::Box& box, std::span<const io::StoredValue> values,
                    std::span<const io::StoredType> types) override {
    output_.write_stored(sample, box, values, types);
  }
  void commit() override { output_.commit(); }

 private:
  io::FieldSink& output_;
  const io::Normalization& normalization_;
  std::optional<io::detail::InvalidCells> mask_;
  const io::StoredTypes* types_;
  Index first_sample_;
};

}  // namespace whorl::workflows
