// Convolutions, and what is fused with them, on a field that ranks share.
#include <whorl/nn/fused_steps.h>
#include <whorl/nn/norm_steps.h>
#include <whorl/nn/operands.h>
#include <whorl/nn/split.h>

namespace whorl::nn::split {
namespace {

/// A convolution along the shared axis.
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
  return record(y, {x}, [halo, dx = Gradient(x)](const Tensor& dy) { halo.gather(dy, dx.output()); })
      .with_partition(result);
}

/// A norm measures the rows that a rank holds, not those that it fetches. Returns the fetched rows with those sums.
Measured fetch_measured(const Measured& x, Before& before, const Reading& reading) {
  if (!before.norm) return reading.fetch();
  before.norm = over_parts(*before.norm, x.values);
  const bool measures = before.norm->options.training && !x.sums.defined();
  return {reading.fetch(), measures ? moments_of(x.values, batch_layout(x.values.shape().c)) : x.sums};
}

}  // namespace

Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Window window(x, filter, geometry);
  const Reading reading(x, window.outputs(x.partition()->rows), [&](Range outputs) { return window.reads(outputs); });
  return reading.place(nn::conv(reading.fetch(geometry.boundaries[window.axis]), filter, window.local(geometry, 0, 0)));
}

Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Window window(x, filter, geometry);
  if (const Boundary boundary = geometry.boundaries[window.axis]; boundary != Boundary::zero) {
    return fold(split::conv_transpose(x, filter, window.local(geometry, 0, 0)), window, boundary);
  }
  const Index rows = window.reads({.count = x.partition()->rows}).end() - window.after;
  const Reading reading(x, rows, [&](Range wanted) {
    // From the first input that reaches these rows. A kernel shorter than its stride counts as that long.
    const Index first =
        divide_down(wanted.first + window.before - std::max(window.taps, window.stride), window.stride) + 1;
    const Index last = (wanted.end() - 1 + window.before) / window.stride + (window.taps < window.stride ? 1 : 0);
    if (window.taps < window.stride) return Range{.first = first, .count = last + 1 - first};
    // Rows beyond the edges would add nothing.
    return Range{.first = std::max<Index>(first, 0),
                 .count = std::min(last + 1, x.partition()->rows) - std::max<Index>(first, 0)};
  });
  const Range reached = window.reads(reading.rows());
  const Range mine = reading.result_rows();
  return reading.place(nn::conv_transpose(
      reading.fetch(), filter, window.local(geometry, mine.first - reached.first, reached.end() - mine.end())));
}

Measured fused_conv(const Measured& x, Before before, const Filter& filter, const ConvGeometry& geometry,
                    const Tensor& bias, const After& after) {
  const Window window(x.values, filter, geometry);
  // A norm's gradient reaches every row, so some rank must read each, and each rank some.
  if (window.taps < window.stride || window.taps <= std::max(window.before, window.after)) {
    return finish(split::conv(nn::prepare(x, before), filter, geometry), bias, after);
  }
  const bool upsamples = before.resize != Resize::none;
  const Index factor = upsamples ? before.factor[window.axis] : 1;
  const Index rows = x.values.partition()->rows * factor;

  // The padding follows the stage, so it is left to the kernel.
  const auto staged_for = [&](Range outputs) {
    const Range read = window.reads(outputs);
    const Index first = std::max<Index>(read.first, 0);
    return Range{.first = first,
                 .count = (outputs.end() == window.outputs(rows) ? rows : std::min(read.end(), rows)) - first};
  };
  const Reading reading(x.values, window.outputs(rows), [&](Range outputs) {
    return rows_to_upsample(x.values, method_of(before.resize), factor, staged_for(outputs));
  });
  const Range read = window.reads(reading.result_rows());
  const Range staged = staged_for(reading.result_rows());

  Overlap overlap{.axis = window.axis,
                  .repeated_rows = reading.repeated_rows(),
                  .readings = static_cast<float>(reading.all_rows()) / static_cast<float>(x.values.partition()->rows)};
  if (upsamples) overlap.cutout = cutout_of(x.values, factor, reading.rows(), staged);
  if (!x.values.requires_gradient()) overlap.fetch_again = [reading] { return reading.fetch(); };
  const Measured fetched = fetch_measured(x, before, reading);
  const ConvGeometry local = window.local(geometry, staged.first - read.first, std::max<Index>(read.end() - rows, 0));
  const Measured y = convolve(OpenStage(fetched, before, overlap), filter, local, bias, after);
  return {reading.place(y.values), y.sums};
}

Tensor prepare(const Measured& x, Before before) {
  const Index window = before.factor[x.values.partition()->axis];
  const Reading reading(x.values, x.values.partition()->rows / window, [&](Range outputs) {
    return Range{.first = outputs.first * window, .count = outputs.count * window};
  });
  const Measured fetched = fetch_measured(x, before, reading);
  return reading.place(nn::prepare(fetched, before));
}

}  // namespace whorl::nn::split
