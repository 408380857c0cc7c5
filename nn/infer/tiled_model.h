// Applying a model to fields of any size, tile by tile. Every command and the C interface apply their models so.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/nn/infer/field_source.h>
#include <whorl/nn/infer/tile_limits.h>
#include <whorl/nn/infer/tiling.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

enum class Operation : std::uint8_t {
  encode,
  decode,
  forward,  ///< From fields to fields: an autoencoder's round trip, or one step of a surrogate.
};

/// Returns the shape of the latents of fields that repeat along the axes `periodic`. If the model would wrap round any
/// other axis, the field is instead continued for half a latent cell past both ends, so the latent is a cell longer.
Shape latent_shape_of(const Architecture& architecture, const Shape& fields, const io::AxisSet& periodic);

/// Returns the axes that were wrapped when fields of this size were encoded, which the latent's size shows.
io::AxisSet wrapped_in_latent(const Architecture& architecture, const Extent& field, const Extent& latent);

/// One operation of a model on fields of one size. Each tile is computed with a margin that is then dropped, so the
/// result is that of the whole field.
class TiledModel {
 public:
  struct Options {
    Operation operation = Operation::forward;
    Extent field{};
    io::AxisSet periodic{};  ///< The axes along which the fields repeat. The model wraps round no others.
    Device device;
    std::optional<Extent> tile;  ///< Takes the place of `Application::tile`.
    Index samples = 1;           ///< How many samples a source gives at once.
    dist::Group group;           ///< The ranks that must agree on the tiles. All of them then call the constructor.
  };

  /// Chooses the largest tiles that need about a gigabyte of the host's memory, and half of the device's at most.
  TiledModel(const TrainedModel& model, const Options& options);
  /// Prepares `Operation::forward` for one sample, and for the samples of its size that follow it.
  TiledModel(const TrainedModel& model, const io::Dataset& data, Index sample, Device device);

  const TrainedModel& model() const { return *model_; }
  const Options& options() const { return options_; }
  /// Returns the tiles of the output, which is the latent when encoding, and otherwise the field.
  const Tiling& tiles() const { return tiles_; }
  /// Returns the axes along which the operation lets the field be cut.
  io::AxisSet cuttable() const { return cuttable(last_part()); }
  /// Whether whole samples are small enough to be taken in batches.
  bool takes_batches() const;

  /// These return the input of the operation, from a sample or from a tensor of whole samples.
  FieldSource source(const io::Dataset& data, Index sample) const;
  FieldSource source(const Tensor& input) const { return source_of(input, input_stride()); }
  /// Returns a source that also has the conditions of a sample.
  FieldSource conditioned(FieldSource fields, const io::detail::Conditions& conditions, Index sample) const;

  /// Returns a box of the output. If memory runs out, the error says why the tiles could be no smaller.
  Tensor compute(const FieldSource& source, const io::Box& box) const;

 private:
  const Architecture& architecture() const { return model_->network->architecture(); }
  /// Whether the model applies its refined POD to these fields, which it takes whole.
  bool uses_pod() const;
  const TileLimits::Part& last_part() const;
  io::AxisSet cuttable(const TileLimits::Part& part) const;
  Extent input_stride() const;

  void choose_tiles();
  /// Returns the bytes that one tile needs on the host and on the device, each as a share of what it may take.
  struct Load {
    double of_budget = 0;
    double of_device = 0;
  };
  Load load_of_tiles() const;

  io::Box with_margin(const io::Box& cells, const TileLimits::Part& part) const;
  Tensor read_fields(const FieldSource& fields, const io::Box& cells) const;
  Tensor read_latents(const FieldSource& latents, const io::Box& cells) const;
  Tensor apply_network(Operation operation, const Tensor& input, const io::Box& cells) const;
  Tensor encode(const FieldSource& fields, const io::Box& box) const;
  Tensor decode(const FieldSource& latents, const io::Box& box) const;
  Tensor run(const FieldSource& source, const io::Box& box) const;

  const TrainedModel* model_;
  Options options_;
  TileLimits limits_;
  io::AxisSet open_;  // the axes that the network would wrap round, but along which the fields do not repeat
  Extent shift_;      // the cells by which an open axis is continued before its start
  Extent latent_;
  Tiling tiles_;
};

}  // namespace whorl::nn
