// A box named `cells` is in cells of the field, counted from where the latent starts. Along an open axis, that is
// `shift_` cells before the field starts.
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/nn/infer/periodicity.h>
#include <whorl/nn/infer/tiled_model.h>
#include <whorl/nn/models/conditions.h>
#include <whorl/nn/ops/arithmetic.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

/// The host's memory for one tile. Larger tiles would save little on their margins.
constexpr double tile_budget_bytes = 1.125 * 0x1p30;
/// A field of so few values is never cut unasked.
constexpr Index small_field_values = Index{1} << 16;
constexpr Index largest_batched_values = Index{1} << 22;

io::AxisSet open_axes(const Architecture& architecture, const Extent& field, const io::AxisSet& periodic) {
  return each_axis([&](int axis) {
    return architecture.periodic[axis] && !periodic[axis] && !architecture.is_dense() && field[axis] > 1;
  });
}

/// The edge then lies at the centre of a latent cell, where the missing cell beyond it would add next to nothing.
Extent shift_along(const io::AxisSet& open, const Architecture& architecture) {
  return each_axis(
      [&](int axis) { return open[axis] && architecture.has_latent() ? divide_up(architecture.stride[axis], 2) : 0; });
}

io::Box moved(io::Box box, const Extent& by, Index sign) {
  for (int axis = 0; axis < 3; ++axis) box.origin[axis] += sign * by[axis];
  return box;
}

io::Box in_latent_cells(const io::Box& cells, const Extent& stride) {
  return {.origin = each_axis([&](int axis) { return cells.origin[axis] / stride[axis]; }),
          .size = each_axis([&](int axis) { return divide_up(cells.size[axis], stride[axis]); })};
}

Index round_down(Index value, Index multiple) { return value - (value % multiple + multiple) % multiple; }

}  // namespace

Shape latent_shape_of(const Architecture& architecture, const Shape& fields, const io::AxisSet& periodic) {
  const Extent shift = shift_along(open_axes(architecture, fields.space(), periodic), architecture);
  return architecture.latent_shape(
      fields.with_space(each_axis([&](int axis) { return fields.space()[axis] + 2 * shift[axis]; })));
}

io::AxisSet wrapped_in_latent(const Architecture& architecture, const Extent& field, const Extent& latent) {
  const Extent if_open = latent_shape_of(architecture, Shape::of(1, field, 1), {}).space();
  return each_axis([&](int axis) { return latent[axis] != if_open[axis]; });
}

TiledModel::TiledModel(const TrainedModel& model, const Options& options)
    : model_(&model),
      options_(options),
      limits_(tile_limits(architecture(), options.field)),
      open_(open_axes(architecture(), options.field, options.periodic)),
      shift_(shift_along(open_, architecture())),
      latent_(latent_shape_of(architecture(), Shape::of(1, options.field, 1), options.periodic).space()),
      tiles_{.field = options.field, .stride = limits_.alignment} {
  if (options.operation == Operation::encode)
    tiles_ = {.field = latent_, .stride = in_latent_cells({.size = limits_.alignment}, architecture().stride).size};
  model.network->set_training(false);
  if (!uses_pod()) choose_tiles();
}

TiledModel::TiledModel(const TrainedModel& model, const io::Dataset& data, Index sample, Device device)
    : TiledModel(model,
                 {.field = data.extent(sample),
                  .periodic = periodic_axes(model, data.subset({.first = sample, .count = data.size() - sample})),
                  .device = device}) {}

bool TiledModel::uses_pod() const { return options_.field == architecture().pod_field && open_ == io::AxisSet{}; }

const TileLimits::Part& TiledModel::last_part() const {
  return options_.operation != Operation::encode && architecture().has_latent() ? limits_.decoder : limits_.encoder;
}

io::AxisSet TiledModel::cuttable(const TileLimits::Part& part) const {
  return each_axis([&](int axis) {
    return part.whole.empty() && !uses_pod() &&
           (!architecture().periodic[axis] || open_[axis] || limits_.wraps_in_tiles[axis]);
  });
}

bool TiledModel::takes_batches() const {
  return tiles_.count() == 1 && volume(options_.field) * architecture().channels <= largest_batched_values;
}

Extent TiledModel::input_stride() const {
  const bool is_padded = options_.operation != Operation::decode && architecture().has_latent();
  return is_padded ? architecture().stride : Extent{1, 1, 1};
}

FieldSource TiledModel::source(const io::Dataset& data, Index sample) const {
  const bool reads_latents = options_.operation == Operation::decode;
  return source_of(data, sample, reads_latents ? io::Normalization() : model_->normalization, options_.device,
                   input_stride());
}

FieldSource TiledModel::conditioned(FieldSource fields, const io::detail::Conditions& conditions, Index sample) const {
  if (conditions.conditioning().channels() == 0) return fields;
  FieldSource inputs;
  if (conditions.inputs())
    inputs = source_of(*conditions.inputs(), sample, conditions.conditioning().input_normalization, options_.device);
  return [fields = std::move(fields), inputs,
          parameters = parameters_of(conditions, sample, options_.device)](const io::Box& box) {
    return Conditions{.inputs = inputs ? inputs(box) : Tensor(), .parameters = parameters}.after(fields(box));
  };
}

TiledModel::Load TiledModel::load_of_tiles() const {
  const Architecture& own = architecture();
  const Index inputs = options_.operation == Operation::decode ? own.latent_channels + own.task.conditioning.channels()
                                                               : own.input_channels();
  const FieldSource blank = [&](const io::Box& box) {
    return Tensor::empty(Shape::of(options_.samples, box.size, inputs), options_.device);
  };
  // The first tile needs most at an open edge, and its diagonal neighbour has the most margins.
  const Extent counts = tiles_.counts();
  const Extent step = each_axis([&](int axis) { return Index{counts[axis] > 2}; });
  const Index inner = Shape::of(1, counts, 1).offset(0, step[0], step[1], step[2]);

  Pool& pool = Pool::of(options_.device);
  const std::size_t before = pool.usage().in_use;
  const std::size_t limit = pool.limit();
  const std::size_t room = (limit - std::min(before, limit)) / 2;
  pool.set_limit(before + room);
  pool.reset_peak();
  double activations = HUGE_VAL;
  try {
    const DryRun dry_run;
    run(blank, tiles_.cells(0));
    if (inner > 0) run(blank, tiles_.cells(inner));
    activations = static_cast<double>(pool.usage().peak_in_use - before);
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the load stays infinite
  }
  pool.set_limit(limit);
  // The host also holds the values that are read, written and compared, and a surrogate's baselines.
  const Index cells = volume(tiles_.size) * volume(limits_.alignment);
  // Decoded values are also widened to the 8 bytes of a stored type.
  const Index of_autoencoder = options_.operation == Operation::decode ? 6 : 2;
  const Index values = (own.task.target_is_input() ? of_autoencoder : 8) * cells * own.channels;
  const auto copies = static_cast<double>(values * sizeof(float));
  const bool is_gpu = options_.device.is_cuda();
  return {.of_budget = (copies + (is_gpu ? 0 : activations)) / tile_budget_bytes,
          .of_device = (activations + (is_gpu ? 0 : copies)) / static_cast<double>(room)};
}

void TiledModel::choose_tiles() {
  const io::AxisSet axes = cuttable();
  if (const std::optional<Extent> tile = options_.tile ? options_.tile : model_->application.tile) {
    require(last_part().whole.empty(), "{} Leave out {}.", last_part().whole, "tile"_option);
    for (int axis = 0; axis < 3; ++axis) {
      if (axes[axis])
        tiles_.size[axis] = std::min(tiles_.size[axis], divide_up((*tile)[axis], limits_.alignment[axis]));
    }
    return;
  }
  if (axes == io::AxisSet{} ||
      options_.samples * volume(options_.field) * architecture().channels <= small_field_values)
    return;

  const auto margins = [&](Index times) {
    const bool has_both = options_.operation == Operation::forward;
    return each_axis([&](int axis) {
      const Index margin =
          has_both ? limits_.encoder.margin[axis] + limits_.decoder.margin[axis] : last_part().margin[axis];
      return times * margin / limits_.alignment[axis];
    });
  };
  const NoGradient no_gradient;
  for (;;) {
    const Load load = load_of_tiles();
    // The budget gives way before tiles get so thin that margins are most of the work. The device's memory cannot.
    const bool shrunk = (options_.group.max(load.of_budget > 1 ? 1 : 0) > 0 && tiles_.shrink(axes, margins(4))) ||
                        (options_.group.max(load.of_device > 1 ? 1 : 0) > 0 && tiles_.shrink(axes, margins(1)));
    if (!shrunk) return;
    Pool::of(options_.device).trim_unclaimed();
  }
}

io::Box TiledModel::with_margin(const io::Box& cells, const TileLimits::Part& part) const {
  const io::AxisSet axes = cuttable(part);
  io::Box outer;
  for (int axis = 0; axis < 3; ++axis) {
    const Index length = options_.field[axis] + 2 * shift_[axis];
    Index first = axes[axis] ? cells.origin[axis] : 0;
    Index end = axes[axis] ? first + cells.size[axis] : length;
    // The network itself wraps an axis that one tile spans.
    const bool is_whole = first == 0 && end >= length && end < length + architecture().stride[axis];
    first = round_down(first, limits_.alignment[axis]) - part.margin[axis];
    end = -round_down(-end, limits_.alignment[axis]) + part.margin[axis];
    if (!open_[axis] && (is_whole || !architecture().periodic[axis])) {
      first = std::max<Index>(first, 0);
      end = std::min(end, length);
    }
    outer.origin[axis] = first;
    outer.size[axis] = end - first;
  }
  return outer;
}

// Past an open edge the field is reflected about its last value, so that it goes on with the same value and slope.
Tensor TiledModel::read_fields(const FieldSource& fields, const io::Box& cells) const {
  const io::Box wanted = moved(cells, shift_, -1);
  io::Box stored = wanted;
  for (int axis = 0; axis < 3; ++axis) {
    if (!open_[axis]) continue;
    const Index length = options_.field[axis];
    const Index first = wanted.origin[axis];
    const Index end = first + wanted.size[axis];
    stored.origin[axis] = std::max<Index>(std::min(first, 2 * length - 1 - end), 0);
    stored.size[axis] = std::min(std::max(end, 1 - first), length) - stored.origin[axis];
  }
  if (stored.origin == wanted.origin && stored.size == wanted.size) return fields(wanted);
  const Tensor inside = fields(stored);
  const io::Box box = moved(wanted, stored.origin, -1);
  const Tensor mirrored = scale(window(inside, box, Boundary::reflect), -1);
  return add(scale(window(inside, box, Boundary::replicate), 2), mirrored);
}

Tensor TiledModel::read_latents(const FieldSource& latents, const io::Box& cells) const {
  const io::Box wanted = in_latent_cells(cells, architecture().stride);
  io::Box stored = intersection(wanted, {.size = latent_});
  for (int axis = 0; axis < 3; ++axis) {
    if (open_[axis]) continue;
    stored.origin[axis] = wanted.origin[axis];
    stored.size[axis] = wanted.size[axis];
  }
  return window(latents(stored), moved(wanted, stored.origin, -1), Boundary::replicate);
}

// This is the only place where a network meets a tile. `cells` includes the tile's margins.
Tensor TiledModel::apply_network(Operation operation, const Tensor& input, const io::Box& cells) const {
  if (operation == Operation::forward) return (*model_->network)(input);
  Autoencoder& autoencoder = model_->autoencoder();
  if (operation == Operation::encode) return uses_pod() ? autoencoder.encode(input) : autoencoder.encode_tile(input);
  return uses_pod() ? autoencoder.decode(input, cells.size) : autoencoder.decode_tile(input, cells.size);
}

Tensor TiledModel::encode(const FieldSource& fields, const io::Box& box) const {
  const Extent& stride = architecture().stride;
  const io::Box cells = with_margin({.origin = each_axis([&](int axis) { return box.origin[axis] * stride[axis]; }),
                                     .size = each_axis([&](int axis) { return box.size[axis] * stride[axis]; })},
                                    limits_.encoder);
  const Tensor latents = apply_network(Operation::encode, read_fields(fields, cells), cells);
  return window(latents, moved(box, in_latent_cells(cells, stride).origin, -1));
}

Tensor TiledModel::decode(const FieldSource& latents, const io::Box& box) const {
  const io::Box inner = moved(box, shift_, 1);
  const io::Box cells = with_margin(inner, limits_.decoder);
  return window(apply_network(Operation::decode, read_latents(latents, cells), cells), moved(inner, cells.origin, -1));
}

Tensor TiledModel::run(const FieldSource& source, const io::Box& box) const {
  if (options_.operation == Operation::encode) return encode(source, box);
  if (options_.operation == Operation::decode) return decode(source, box);
  if (architecture().has_latent()) {
    const io::Conditioning& conditioning = architecture().task.conditioning;
    Conditions conditions;
    if (conditioning.channels() > 0)
      conditions.parameters = ConditionedInput(source({.size = {1, 1, 1}}), conditioning).parameters;
    const auto stored = [&](const io::Box& latents) {
      return conditions.after(model_->autoencoder().as_stored(encode(source, latents)));
    };
    return decode(stored, box);
  }
  const io::Box cells = with_margin(box, limits_.encoder);
  return window(apply_network(Operation::forward, read_fields(source, cells), cells), moved(box, cells.origin, -1));
}

Tensor TiledModel::compute(const FieldSource& source, const io::Box& box) const {
  const NoGradient no_gradient;
  // The pool keeps a set of blocks for each size of tile, which only a host with ample memory can afford.
  Pool& pool = Pool::of(options_.device);
  if (tiles_.count() > 1 && (options_.device.is_cuda() || static_cast<double>(pool.limit()) < 4 * tile_budget_bytes))
    pool.trim_unclaimed();
  try {
    return run(source, box);
  } catch (const OutOfMemory& error) {
    if (!last_part().whole.empty())
      fail<OutOfMemory>("{} {} It needs room for a whole field.", error.what(), last_part().whole);
    if (cuttable() == io::AxisSet{true, true, true}) throw;
    fail<OutOfMemory>(
        "{} These layers can be tiled along a periodic axis only if its length is a multiple of {}, and none of them "
        "is an upsample-linear.",
        error.what(), limits_.alignment[2]);
  }
}

}  // namespace whorl::nn
