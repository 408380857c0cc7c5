// Convolutions, and what is fused with them, on a field that is split between ranks.
#include <whorl/nn/ops/norm_steps.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/split.h>

#include <optional>
#include <utility>

namespace whorl::nn::split_domain {
namespace {

/// A convolution's geometry along the split axis.
struct Window {
  Window(const Tensor& x, const Filter& filter, const ConvGeometry& geometry)
      : axis(x.partition()->axis),
        taps(filter.values.shape().space()[axis]),
        stride(geometry.stride[axis]),
        before(geometry.padding.before[axis]),
        after(geometry.padding.after[axis]) {}

  Index outputs(Index inputs) const {
    return before + inputs + after < taps ? 0 : (before + inputs + after - taps) / stride + 1;
  }
  Range reads(Range outputs) const {
    return {.first = outputs.first * stride - before, .count = (outputs.count - 1) * stride + taps};
  }

  /// The geometry for a rank's rows, with so many zeros round them.
  ConvGeometry local(ConvGeometry geometry, Index zeros_before, Index zeros_after) const {
    geometry.padding.before[axis] = zeros_before;
    geometry.padding.after[axis] = zeros_after;
    geometry.boundaries[axis] = Boundary::zero;
    return geometry;
  }

  int axis;
  Index taps;
  Index stride;
  Index before;
  Index after;
};

Index divide_down(Index a, Index b) { return a >= 0 ? a / b : -divide_up(-a, b); }

/// Adds the rows that lie beyond the edges to those that they stand for.
Tensor fold(const Tensor& x, const Window& window, Boundary boundary) {
  const Partition& padded = *x.partition();
  const auto result = padded.with_rows(padded.rows - window.before - window.after);
  std::vector<Range> held(padded.ranks->shard().count);
  for (int rank = 0; rank < std::ssize(held); ++rank) {
    held[rank] = {.first = padded.part_of(rank).first - window.before, .count = padded.part_of(rank).count};
  }
  const dist::Halo halo(*result, held, boundary);
  const Tensor y = x.sibling(dist::with_rows(x.shape(), window.axis, result->mine().count));
  halo.fold(x, y);
  return record_by_sample(y, {x}, [halo, dx = Gradient(x)](const Tensor& dy) { halo.gather(dy, dx.output()); })
      .with_partition(result);
}

/// Returns the fetched rows, with a norm's sums over the rows that this rank owns, so that no halo counts twice.
TensorWithStats fetch_with_stats(const TensorWithStats& x, Prologue& prologue, const HaloExchange& exchange) {
  if (!prologue.norm) return exchange.fetch();
  prologue.norm = over_parts(*prologue.norm, x.values);
  const bool measures = prologue.norm->options.training && !x.sums.defined();
  return {exchange.fetch(), measures ? moments_of(x.values, batch_layout(x.values.shape().c)) : x.sums};
}

/// The rows that a rank reads for its part of a convolution, and the geometry that it then has on them.
struct LocalPart {
  HaloExchange exchange;
  Boundary boundary;
  ConvGeometry geometry;

  Tensor fetch() const { return exchange.fetch(boundary); }
};

LocalPart part_of_conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Window window(x, filter, geometry);
  return {.exchange = {x, window.outputs(x.partition()->rows), [&](Range outputs) { return window.reads(outputs); }},
          .boundary = geometry.boundaries[window.axis],
          .geometry = window.local(geometry, 0, 0)};
}

/// The boundary along the split axis must be zero.
LocalPart part_of_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Window window(x, filter, geometry);
  const Index rows = window.reads({.count = x.partition()->rows}).end() - window.after;
  const HaloExchange exchange(x, rows, [&](Range wanted) {
    // From the first input that reaches these rows. A kernel shorter than its stride counts as that long.
    const Index first =
        divide_down(wanted.first + window.before - std::max(window.taps, window.stride), window.stride) + 1;
    const Index last = (wanted.end() - 1 + window.before) / window.stride + (window.taps < window.stride ? 1 : 0);
    if (window.taps < window.stride) return Range{.first = first, .count = last + 1 - first};
    // Rows beyond the edges would add nothing.
    return Range{.first = std::max<Index>(first, 0),
                 .count = std::min(last + 1, x.partition()->rows) - std::max<Index>(first, 0)};
  });
  const Range reached = window.reads(exchange.rows());
  const Range mine = exchange.result_rows();
  return {.exchange = exchange,
          .boundary = Boundary::zero,
          .geometry = window.local(geometry, mine.first - reached.first, reached.end() - mine.end())};
}

/// Fetches rows from before each source's activation. Activations keep zero, so the padding may be fetched too.
TensorWithStats convolve_activated(std::vector<Source> sources, const Convolution& convolution) {
  for (auto& [x, prologue] : sources) {
    if (prologue.norm || prologue.resize != Resize::none) x = nn::prepare(x, std::exchange(prologue, {}));
  }
  require(extent_of(sources.front().x.values) == extent_of(sources.back().x.values),
          "{}: the parts of its input differ in size.", convolution.name());
  const auto part_of = [&](const Source& source) {
    return (convolution.transposed ? part_of_transpose : part_of_conv)(source.x.values, convolution.filter,
                                                                       convolution.geometry);
  };
  const LocalPart first = part_of(sources.front());
  for (Source& source : sources) source.x = part_of(source).fetch();
  Convolution local = convolution;
  local.geometry = first.geometry;
  const TensorWithStats y = nn::convolve(std::move(sources), local);
  return {first.exchange.place(y.values), y.sums};
}

/// Fetches rows before any of the prologue is applied. The boundary along the split axis must be zero.
TensorWithStats convolve_staged(const TensorWithStats& x, Prologue prologue, Convolution convolution) {
  const Window window(x.values, convolution.filter, convolution.geometry);
  const bool upsamples = prologue.resize != Resize::none;
  const Index factor = upsamples ? prologue.factor[window.axis] : 1;
  const Index rows = x.values.partition()->rows * factor;

  // The padding follows the prologue, so it is left to the kernel.
  const auto staged_for = [&](Range outputs) {
    const Range read = window.reads(outputs);
    const Index first = std::max<Index>(read.first, 0);
    return Range{.first = first,
                 .count = (outputs.end() == window.outputs(rows) ? rows : std::min(read.end(), rows)) - first};
  };
  const HaloExchange exchange(x.values, window.outputs(rows), [&](Range outputs) {
    return rows_to_upsample(x.values, method_of(prologue.resize), factor, staged_for(outputs));
  });
  const Range read = window.reads(exchange.result_rows());
  const Range staged = staged_for(exchange.result_rows());

  HaloOverlap overlap{
      .axis = window.axis,
      .repeated_rows = exchange.repeated_rows(),
      .readings = static_cast<float>(exchange.all_rows()) / static_cast<float>(x.values.partition()->rows)};
  if (upsamples) overlap.cutout = cutout_of(x.values, factor, exchange.rows(), staged);
  if (!x.values.requires_gradient()) overlap.fetch_again = [exchange] { return exchange.fetch(); };
  const TensorWithStats fetched = fetch_with_stats(x, prologue, exchange);
  convolution.geometry =
      window.local(convolution.geometry, staged.first - read.first, std::max<Index>(read.end() - rows, 0));
  const TensorWithStats y = nn::convolve({FusedPrologue(fetched, prologue, overlap)}, convolution);
  return {exchange.place(y.values), y.sums};
}

}  // namespace

Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const LocalPart part = part_of_conv(x, filter, geometry);
  return part.exchange.place(nn::conv(part.fetch(), filter, part.geometry));
}

Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Window window(x, filter, geometry);
  if (const Boundary boundary = geometry.boundaries[window.axis]; boundary != Boundary::zero) {
    return fold(split_domain::conv_transpose(x, filter, window.local(geometry, 0, 0)), window, boundary);
  }
  const LocalPart part = part_of_transpose(x, filter, geometry);
  return part.exchange.place(nn::conv_transpose(part.fetch(), filter, part.geometry));
}

TensorWithStats convolve(std::vector<Source> sources, const Convolution& convolution) {
  const auto& [x, prologue] = sources[0];
  const Window window(x.values, convolution.filter, convolution.geometry);
  const bool pads_with_zeros = convolution.geometry.boundaries[window.axis] == Boundary::zero;
  if (convolution.transposed && !pads_with_zeros) return convolve_unfused(sources, convolution);
  // A norm's gradient reaches every row, so some rank must read each, and each rank some.
  const bool reads_every_row = window.taps >= window.stride && window.taps > std::max(window.before, window.after);
  if (sources.size() == 1 && !convolution.transposed && !prologue.crop && pads_with_zeros && reads_every_row)
    return convolve_staged(x, prologue, convolution);
  return convolve_activated(std::move(sources), convolution);
}

Tensor prepare(const TensorWithStats& x, Prologue prologue) {
  const Index window = prologue.factor[x.values.partition()->axis];
  const HaloExchange exchange(x.values, x.values.partition()->rows / window, [&](Range outputs) {
    return Range{.first = outputs.first * window, .count = outputs.count * window};
  });
  const TensorWithStats fetched = fetch_with_stats(x, prologue, exchange);
  return exchange.place(nn::prepare(fetched, prologue));
}

}  // namespace whorl::nn::split_domain
