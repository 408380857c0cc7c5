#include <whorl/dist/parallel/partition.h>
#include <whorl/kernels/reduce/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/expression.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/reduce_steps.h>
#include <whorl/nn/ops/slicing.h>

#include <cmath>
#include <numeric>

namespace whorl::nn {
namespace {

using Reduction = kernels::reduce::Kind;

/// Takes one pass for each run of neighbouring axes. All but the first pass are small.
void reduce_into(Reduction kind, Tensor x, double factor, const Output& y) {
  const std::array<Index, 5> wanted = y.shape.sizes();
  for (std::array<Index, 5> sizes = x.shape().sizes(); x.size() > 0;) {
    Index length = 1;
    auto axis = std::ranges::mismatch(sizes, wanted).in1 - sizes.begin();
    for (; axis < 5 && wanted[axis] == 1; ++axis) length *= std::exchange(sizes[axis], 1);
    const Index inner = std::reduce(sizes.begin() + axis, sizes.end(), Index{1}, std::multiplies());
    if (sizes == wanted) {
      kernels::run(
          kernels::reduce::Along{.kind = kind, .length = length, .inner = inner, .scale = factor, .x = x, .y = y});
      return;
    }
    const Tensor reduced = x.wide_sibling(Shape::of(sizes));
    kernels::run(kernels::reduce::Along{.kind = kind, .length = length, .inner = inner, .x = x, .y = reduced});
    x = reduced;
  }
  kernels::write_empty_total(y);
}

/// One reduction of one tensor.
struct Reduced {
  Reduced(std::string_view op, const Tensor& x, Axes axes) : crosses_ranks(axes.has(0) && x.placement().is_sharded()) {
    require(x.defined(), "{}: the tensor is undefined.", op);
    std::array<Index, 5> sizes = x.shape().sizes();
    for (int axis = 0; axis < 5; ++axis)
      count *= axes.has(axis) ? static_cast<double>(std::exchange(sizes[axis], 1)) : 1;
    require(!x.partition() || axes.has(0) == axes.has(1 + x.partition()->axis),
            "{}: with {}, reduce along both the samples and the split axis, or along neither.", op,
            "split-domain"_option);
    if (!axes.has(0)) require_samples_along_n(op, x);
    result = x.wide_sibling(Shape::of(sizes))
                 .with_placement(axes.has(0) ? x.placement().summed() : x.placement())
                 .with_partition(axes.has(0) ? nullptr : x.partition());
  }

  bool crosses_ranks;
  double count = 1;  ///< This rank's values behind each result.
  Tensor result;
};

Tensor scaled_sum(const Tensor& x, double factor, const Tensor& y) {
  sum_into(x, factor, y);
  return record_placed(y, std::array{x}, [factor, dx = Gradient(x)](const Tensor& dy) {
    broadcast_into(dy, static_cast<float>(factor), dx.output());
  });
}

/// Returns every rank's x, as the samples of one tensor.
Tensor from_all_ranks(const Tensor& x, const std::shared_ptr<const BatchPart>& part) {
  const auto zeros = [&](int samples) { return Tensor::zeros(x.shape().with_samples(samples), x.device(), x.dtype()); };
  const Tensor spaced = cat({zeros(part->rank.index), x, zeros(part->rank.count - 1 - part->rank.index)}, Axis::n);
  return all_reduce(spaced.with_placement({.part = part, .is_partial = true}));
}

}  // namespace

void sum_into(const Tensor& x, double factor, const Output& y) { reduce_into(Reduction::sum, x, factor, y); }

double fraction_of_batch(const Tensor& x) {
  const std::shared_ptr<const BatchPart>& part = x.placement().part;
  const double weight = x.placement().is_sharded() ? part->weight() : 1;
  if (!x.partition()) return weight;
  return weight * (part ? part->domain_parts : 1) * static_cast<double>(x.partition()->mine().count) /
         static_cast<double>(x.partition()->rows);
}

Tensor share_of(const Tensor& x, const std::shared_ptr<const BatchPart>& part) {
  if (!part || x.placement().part) return x;
  return scale(x, static_cast<float>(part->weight())).with_placement({.part = part, .is_partial = true});
}

Tensor sum(const Tensor& x) { return sum(x, all_axes); }

Tensor sum(const Tensor& x, Axes axes) {
  const Reduced reduced("sum", x, axes);
  // Ranks that split a domain all hold whatever is not a field.
  const int holders = reduced.crosses_ranks && !x.partition() ? x.placement().part->domain_parts : 1;
  return scaled_sum(x, 1.0 / holders, reduced.result);
}

Tensor mean(const Tensor& x, Axes axes) {
  const Reduced reduced("mean", x, axes);
  return scaled_sum(x, (axes.has(0) ? fraction_of_batch(x) : 1) / std::max(reduced.count, 1.0), reduced.result);
}

Tensor var(const Tensor& x, Axes axes, double correction) {
  const Tensor whole = all_reduce(x);
  const Tensor centre = all_reduce(mean(whole, axes));
  const Tensor squares = fuse([&] { return square(whole - centre); });
  const Reduced reduced("var", whole, axes);
  const double fraction = axes.has(0) ? fraction_of_batch(whole) : 1;
  return scaled_sum(squares, fraction > 0 ? fraction / (reduced.count - correction * fraction) : 0, reduced.result);
}

Tensor amax(const Tensor& x, Axes axes) {
  if (x.placement().is_partial) return amax(all_reduce(x), axes);
  const Reduced reduced("amax", x, axes);
  const Tensor& y = reduced.result;
  if (x.size() > 0) {
    reduce_into(Reduction::maximum, x, 1, y);
  } else {
    fill(y, -INFINITY);
  }
  const Tensor own = record_placed(
      y, std::array{x},
      [x = x.detached().with_placement({}), y = y.with_placement({}), dx = Gradient(x)](const Tensor& dy) {
        const Tensor is_largest = eq(x, y);
        const Tensor ties = y.sibling(y.shape());
        sum_into(is_largest, 1, ties);
        broadcast_into(fuse([&] { return is_largest * (dy / ties); }), 1, dx.output());
      });
  return reduced.crosses_ranks ? amax(from_all_ranks(own.with_placement({}), x.placement().part), Axis::n) : own;
}

Tensor expand(const Tensor& x, const Shape& shape) {
  const auto fits = [](Index own, Index wanted) { return own == 1 || own == wanted; };
  require(std::ranges::equal(x.shape().sizes(), shape.sizes(), fits), "expand: {} cannot be repeated to {}.", x.shape(),
          shape);
  require_same_space("expand", x, shape);
  const Tensor y = x.sibling(shape);
  broadcast_into(x, 1, y);
  return record_linear(y, {x}, [dx = Gradient(x)](const Tensor& dy) { sum_into(dy, 1, dx.output()); });
}

// The gradient of a tensor that all ranks have is itself a share, as a weight's is, so the backward pass sums too.
Tensor all_reduce(const Tensor& x) {
  if (!x.placement().is_partial) return x;
  const std::shared_ptr<const BatchPart> part = x.placement().part;
  constexpr const char* cause =
      "A sum or a mean over the batch is used other than as a term of the loss, which needs the whole batch";
  require(!part->is_micro_batch, "{} at once. Train without {}.", cause, "micro-batch"_option);
  require(part->sum_over_ranks != nullptr, "{}. Take the step with nn::TrainingStep or nn::fit.", cause);
  const auto summed = [part](const Tensor& share) {
    Tensor whole = share.sibling(share.shape());
    copy(whole, share, share.device().stream());
    part->sum_over_ranks(whole);
    return whole;
  };
  const Tensor wide = cast(x, widened(x.dtype()));
  return record_placed(summed(wide), std::array{wide},
                       [summed, dx = Gradient(wide)](const Tensor& dy) { pass_gradient(dx, summed(dy)); });
}

}  // namespace whorl::nn
