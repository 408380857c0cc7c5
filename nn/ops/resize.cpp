#include <whorl/kernels/pad/op.h>
#include <whorl/kernels/pool/op.h>
#include <whorl/kernels/upsample/op.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/resize.h>
#include <whorl/nn/ops/split.h>

#include <algorithm>

namespace whorl::nn {

using kernels::run;

namespace {

Tensor move_edges(const Tensor& x, const kernels::pad::Edges& edges, const Extent& size) {
  if (edges.before == Extent{} && size == extent_of(x)) return x;
  if (x.partition()) {
    const int axis = x.partition()->axis;
    const split_domain::HaloExchange exchange(
        x, size[axis], [&](Range rows) { return Range{rows.first - edges.before[axis], rows.count}; });
    kernels::pad::Edges others = edges;
    others.before[axis] = 0;
    const Shape mine = dist::with_rows(x.shape().with_space(size), axis, exchange.result_rows().count);
    return exchange.place(move_edges(exchange.fetch(edges.boundaries[axis]), others, mine.space()));
  }
  const Tensor y = x.sibling(x.shape().with_space(size));
  run(kernels::pad::Forward{.edges = edges, .x = x, .y = y});
  return record_by_sample(y, {x}, [edges, dx = Gradient(x)](const Tensor& dy) {
    run(kernels::pad::Backward{.edges = edges, .dy = dy, .dx = dx.output()});
  });
}

Shape pooled(std::string_view op, const Shape& x, const Extent& window) {
  require_positive(op, "window", window);
  const Extent size = each_axis([&](int axis) { return x.space()[axis] / window[axis]; });
  if (volume(size) == 0) fail<InputError>("{}: a window of {} does not fit the shape {}.", op, to_string(window), x);
  return x.with_space(size);
}

Tensor pool_parts(const Tensor& x, const Extent& window, Tensor (*pool)(const Tensor&, const Extent&)) {
  require_positive("pool", "window", window);
  const Index length = window[x.partition()->axis];
  const split_domain::HaloExchange exchange(
      x, x.partition()->rows / length, [&](Range rows) { return Range{rows.first * length, rows.count * length}; });
  return exchange.place(pool(exchange.fetch(), window));
}

Tensor upsample(const Tensor& x, const Extent& factor, kernels::upsample::Method method,
                const kernels::upsample::Cutout& cutout = {}) {
  require_positive("upsample", "factor", factor);
  if (x.partition()) {
    const Index times = factor[x.partition()->axis];
    const split_domain::HaloExchange exchange(x, x.partition()->rows * times, [&](Range rows) {
      return split_domain::rows_to_upsample(x, method, times, rows);
    });
    return exchange.place(upsample(exchange.fetch(), factor, method,
                                   split_domain::cutout_of(x, times, exchange.rows(), exchange.result_rows())));
  }
  const Tensor y = x.sibling(x.shape().with_space(each_axis([&](int axis) {
    return axis == cutout.axis ? cutout.held_outputs.count : x.shape().space()[axis] * factor[axis];
  })));
  run(kernels::upsample::Forward{.method = method, .x = x, .y = y, .cutout = cutout});
  return record_by_sample(y, {x}, [method, cutout, dx = Gradient(x)](const Tensor& dy) {
    run(kernels::upsample::Backward{.method = method, .dy = dy, .dx = dx.output(), .cutout = cutout});
  });
}

}  // namespace

Extent extent_of(const Tensor& x) {
  return (x.partition() ? dist::with_rows(x.shape(), x.partition()->axis, x.partition()->rows) : x.shape()).space();
}

Tensor pad(const Tensor& x, const Padding& padding, const Boundaries& boundaries) {
  require(std::ranges::min(padding.before) >= 0 && std::ranges::min(padding.after) >= 0,
          "pad: padding cannot be negative. Use crop.");
  const Extent size =
      each_axis([&](int axis) { return padding.before[axis] + extent_of(x)[axis] + padding.after[axis]; });
  return move_edges(x, {.before = padding.before, .boundaries = boundaries}, size);
}

Tensor crop(const Tensor& x, const Extent& origin, const Extent& size) {
  require_positive("crop", "size", size);
  for (int axis = 0; axis < 3; ++axis) {
    if (origin[axis] >= 0 && origin[axis] + size[axis] <= extent_of(x)[axis]) continue;
    fail<InputError>("crop: {} cells from {} on reach outside the shape {}.", to_string(size), to_string(origin),
                     x.shape());
  }
  return move_edges(x, {.before = {-origin[0], -origin[1], -origin[2]}}, size);
}

Tensor max_pool(const Tensor& x, const Extent& window) {
  if (x.partition()) return pool_parts(x, window, max_pool);
  const Tensor y = x.sibling(pooled("max_pool", x.shape(), window));
  run(kernels::pool::Max{.window = window, .x = x, .y = y});
  return record_by_sample(y, {x}, [window, x, y](const Tensor& dy) {
    run(kernels::pool::MaxBackward{.window = window, .x = x, .y = y, .dy = dy, .dx = Gradient(x).output()});
  });
}

Tensor average_pool(const Tensor& x, const Extent& window) {
  if (x.partition()) return pool_parts(x, window, average_pool);
  const Tensor y = x.sibling(pooled("average_pool", x.shape(), window));
  run(kernels::pool::Average{.window = window, .x = x, .y = y});
  return record_by_sample(y, {x}, [window, dx = Gradient(x)](const Tensor& dy) {
    run(kernels::pool::AverageBackward{.window = window, .dy = dy, .dx = dx.output()});
  });
}

Tensor upsample_nearest(const Tensor& x, const Extent& factor) {
  return upsample(x, factor, kernels::upsample::Method::nearest);
}

Tensor upsample_linear(const Tensor& x, const Extent& factor, bool align_corners) {
  using kernels::upsample::Method;
  return upsample(x, factor, align_corners ? Method::linear_corners : Method::linear);
}

}  // namespace whorl::nn
